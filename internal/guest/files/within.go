package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/fumehood/fumehood/api"
)

// checkWithin refuses a path that links lead out of the call's folder. Only the
// sandbox's own programs could change one afterwards, and those are not confined.
func (c *call) checkWithin(target string) error {
	outside := api.Errorf(api.Forbidden, "cannot %s %q: it leads out of %s", c.Action, target, c.Within)
	relative, beneath := strings.CutPrefix(target+"/", strings.TrimSuffix(c.Within, "/")+"/")
	if !beneath {
		return outside
	}
	root, err := os.OpenRoot(c.Within)
	if err != nil {
		return err
	}
	defer root.Close()
	for name := path.Clean(relative); name != "."; name = path.Dir(name) {
		_, err := root.Stat(name)
		if _, fromKernel := errors.AsType[syscall.Errno](err); err != nil && !fromKernel {
			return outside
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil // the call itself reports any other failure
		}
		if _, err := root.Lstat(name); err == nil { // a link to nothing, which a write would make
			return outside
		}
	}
	return nil
}
