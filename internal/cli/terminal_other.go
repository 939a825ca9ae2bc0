//go:build !unix

package cli

import "os"

// notifyResizes does nothing where no signal tells of a resize.
func notifyResizes(chan<- os.Signal) {}
