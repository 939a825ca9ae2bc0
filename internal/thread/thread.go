// Package thread runs code that changes its thread for good: the thread's
// namespaces, cgroups or credentials.
package thread

import "runtime"

// Go parks the main thread where it would end any other, so keep the main
// goroutine on it and everything else off it.
func init() { runtime.LockOSThread() }

// Throwaway runs do on a thread that ends with it.
func Throwaway(do func() error) error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		result <- do()
	}()
	return <-result
}
