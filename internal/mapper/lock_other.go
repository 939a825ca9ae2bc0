//go:build !unix

package mapper

import "os"

// isHeld cannot tell here.
func isHeld(*os.File) bool { return false }
