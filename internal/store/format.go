package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/account"
)

// Privilege says which owners the daemon can give to files.
type Privilege int

// The privileges that a daemon may have.
const (
	Root        Privilege = iota // any owner
	SubuidRange                  // any owner of a sandbox, as root of a user namespace
	SingleID                     // only 0, as root of a user namespace with one id
)

func (p Privilege) String() string {
	return [...]string{Root: "root", SubuidRange: "rootless with a subuid range", SingleID: "rootless without a subuid range"}[p]
}

// OpaqueAttribute names the extended attribute by which a folder hides the
// same folder of lower layers. Only root can set a trusted one.
func (p Privilege) OpaqueAttribute() string {
	if p == Root {
		return "trusted.overlay.opaque"
	}
	return "user.overlay.opaque"
}

// CheckOwner refuses an owner that no file or process of a sandbox can have.
func (p Privilege) CheckOwner(uid, gid int) error {
	if min(uid, gid) < 0 || max(uid, gid) >= account.IDs {
		return api.Errorf(api.Unsupported, "owner %d:%d is outside a sandbox's ids, 0 to %d", uid, gid, account.IDs-1).
			WithHint("rebuild the image with smaller ids")
	}
	if p == SingleID && (uid != 0 || gid != 0) {
		return api.Errorf(api.Unsupported, "owner %d:%d needs a subuid range, and the daemon's user has none", uid, gid).
			WithHint("`fumehood doctor --fix` adds a subuid range")
	}
	return nil
}

const formatVersion = 1

type format struct {
	Version   int    `json:"version"`
	Privilege string `json:"privilege"`
}

// checkFormat marks a new store as ours, and refuses one whose owners and
// overlay attributes would mean something else to this daemon.
func (s *Store) checkFormat() error {
	name := filepath.Join(s.dir, formatFile)
	ours := format{Version: formatVersion, Privilege: s.privilege.String()}
	text, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(text) == 0 { // new, or cut off before it reached the disk
		return writeJSON(name, ours)
	}
	var theirs format
	if err := json.Unmarshal(text, &theirs); err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	switch {
	case theirs == ours:
		return nil
	case theirs.Version != ours.Version:
		return api.Errorf(api.Unsupported, "the layers in %s have format %d, and this release reads format %d", s.dir, theirs.Version, ours.Version).
			WithHint("use the release that made them, or another FUMEHOOD_HOME")
	case theirs.Privilege == SingleID.String() && s.privilege == SubuidRange:
		// Files that all belong to 0 mean the same with more ids, and whoever
		// was told to add a range should not have to start over.
		return writeJSON(name, ours)
	}
	return api.Errorf(api.Conflict, "the layers in %s were made by a daemon that ran %s, and this one runs %s", s.dir, asMode(theirs.Privilege), asMode(ours.Privilege)).
		WithHint("run the daemon as before, or give this one its own FUMEHOOD_HOME")
}

func asMode(privilege string) string {
	if privilege == Root.String() {
		return "as root"
	}
	return privilege
}

func writeJSON(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(name, append(text, '\n'), 0o600)
}
