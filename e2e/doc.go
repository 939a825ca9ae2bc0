// Package e2e tests the built programs as a user meets them: through the command
// line, raw HTTP and the Go client.
//
// FUMEHOOD_TEST_BIN names a world-readable folder that holds fumehood,
// fumehoodd, fumehood-guest and runsc. "make test" fills one, and runs these
// tests three times. A word in a test's name keeps it to one of those runs:
//
//	AsRoot        as root
//	Rootless      as a plain user with a subuid range and a delegated cgroup
//	Unprivileged  as a plain user with neither; that run has no other tests
package e2e
