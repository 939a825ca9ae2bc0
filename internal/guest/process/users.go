package process

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/account"
)

// users remembers the last look-up for as long as its files stay as they are.
type users struct {
	mu    sync.Mutex
	spec  string
	files [2]version
	user  *account.User
}

type version struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func (u *users) lookup(spec string) (account.User, error) {
	var files [2]version
	for i, name := range []string{"/etc/passwd", "/etc/group"} {
		var stat unix.Stat_t
		_ = unix.Stat(name, &stat) // an image may lack it
		files[i] = version{stat.Ino, stat.Size, stat.Ctim}
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.user == nil || u.spec != spec || u.files != files {
		user, err := account.Lookup(os.DirFS("/"), spec)
		if err != nil {
			return user, err
		}
		u.spec, u.files, u.user = spec, files, &user
	}
	return *u.user, nil
}
