// Package account resolves user names against a sandbox's own /etc/passwd and
// /etc/group, by Docker's rules.
package account

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// IDs is how many user and group ids a sandbox has, from 0.
const IDs = 1 << 16

const maxFile = 4 << 20

// User is an identity that processes and file calls run as.
type User struct {
	Name   string // empty for an id that has no entry
	UID    int
	GID    int
	Groups []int // GID and the supplementary groups
	Home   string
	Shell  string
}

// Lookup resolves NAME, UID, NAME:GROUP or UID:GID in the root file system.
// An empty spec is root, and a number needs no entry.
func Lookup(root fs.FS, spec string) (User, error) {
	userSpec, groupSpec, _ := strings.Cut(spec, ":")
	if userSpec == "" {
		userSpec = "0"
	}
	user := User{Home: "/", Shell: "/bin/sh"}
	users, err := readTable(root, "etc/passwd", 7)
	if err != nil {
		return User{}, err
	}
	var entry []string
	if user.UID, entry, err = find(users, "user", userSpec); err != nil {
		return User{}, err
	}
	if entry != nil {
		user.Name = entry[0]
		if user.GID, _, err = find(nil, "group", entry[3]); err != nil {
			return User{}, err
		}
		if entry[5] != "" {
			user.Home = entry[5]
		}
		if entry[6] != "" {
			user.Shell = entry[6]
		}
	}

	groups, err := readTable(root, "etc/group", 4)
	if err != nil {
		return User{}, err
	}
	if groupSpec != "" {
		user.GID, _, err = find(groups, "group", groupSpec)
		user.Groups = []int{user.GID}
		return user, err
	}
	user.Groups = []int{user.GID}
	for _, group := range groups {
		gid, err := strconv.ParseUint(group[2], 10, 16)
		if err == nil && user.Name != "" && int(gid) != user.GID && slices.Contains(strings.Split(group[3], ","), user.Name) {
			user.Groups = append(user.Groups, int(gid))
		}
	}
	return user, nil
}

// find returns the id that spec names, and its entry if it has one.
func find(table [][]string, kind, spec string) (int, []string, error) {
	var entry []string
	number := spec
	if i := slices.IndexFunc(table, func(e []string) bool { return e[0] == spec || e[2] == spec }); i >= 0 {
		entry, number = table[i], table[i][2]
	}
	id, err := strconv.Atoi(number)
	if errors.Is(err, strconv.ErrSyntax) {
		return 0, nil, api.Errorf(api.Invalid, "the sandbox has no %s %q", kind, spec).WithHint("name a %s of the image, or give a number", kind)
	}
	if err != nil || id < 0 || id >= IDs {
		return 0, nil, api.Errorf(api.Invalid, "%s id %s is outside 0 to %d", kind, number, IDs-1)
	}
	return id, entry, nil
}

// readTable returns the lines of a colon-separated file that have all columns.
// An image may lack the file.
func readTable(root fs.FS, name string, columns int) ([][]string, error) {
	// Opening a pipe in its place would hang.
	if info, err := fs.Stat(root, name); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFile))
	if err != nil {
		return nil, err
	}
	var table [][]string
	for line := range strings.Lines(string(text)) {
		if entry := strings.Split(strings.TrimSpace(line), ":"); len(entry) >= columns {
			table = append(table, entry)
		}
	}
	return table, nil
}
