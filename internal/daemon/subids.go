package daemon

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/internal/account"
)

// needed is how many subordinate ids a sandbox takes; the user's own is the last.
const needed = account.IDs - 1

// subordinateIDs are where this user's ranges start.
type subordinateIDs struct{ uid, gid int }

// findSubordinateIDs returns nil unless the user has ranges and the tools to use them.
func findSubordinateIDs() *subordinateIDs {
	names := []string{strconv.Itoa(os.Geteuid())}
	if current, err := user.Current(); err == nil {
		names = append(names, current.Username)
	}
	var starts [2]int
	for i, kind := range []string{"uid", "gid"} {
		table, _ := os.ReadFile("/etc/sub" + kind) // no file, no range
		starts[i] = rangeStart(string(table), names)
		if _, err := exec.LookPath("new" + kind + "map"); err != nil || starts[i] == 0 {
			return nil
		}
	}
	return &subordinateIDs{uid: starts[0], gid: starts[1]}
}

// rangeStart returns the first range of one of the names that is large enough, or 0.
func rangeStart(table string, names []string) int {
	for line := range strings.Lines(table) {
		for _, name := range names {
			var start, count int
			rest, theirs := strings.CutPrefix(line, name+":")
			if _, err := fmt.Sscanf(rest, "%d:%d", &start, &count); theirs && err == nil && count >= needed {
				return start
			}
		}
	}
	return 0
}

// grant makes this user root of a process's user namespace, and the ranges its other users.
func (ids *subordinateIDs) grant(pid int) error {
	for tool, mapping := range map[string][2]int{"newuidmap": {os.Geteuid(), ids.uid}, "newgidmap": {os.Getegid(), ids.gid}} {
		args := strings.Fields(fmt.Sprintf("%d 0 %d 1 1 %d %d", pid, mapping[0], mapping[1], needed))
		if output, err := exec.Command(tool, args...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", tool, err, bytes.TrimSpace(output))
		}
	}
	return nil
}
