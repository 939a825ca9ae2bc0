// Package sockpath reaches Unix sockets whose paths are too long for an address.
package sockpath

import (
	"fmt"
	"os"
	"path/filepath"
)

// maxLength is the room in Linux's sockaddr_un, less the closing zero.
const maxLength = 107

// Shorten returns a name for path that fits in a socket address. The name is
// good until release is called.
func Shorten(path string) (name string, release func(), err error) {
	if len(path) <= maxLength {
		return path, func() {}, nil
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)), func() { dir.Close() }, nil
}
