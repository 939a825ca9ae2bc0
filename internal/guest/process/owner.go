package process

import (
	"os"
	"slices"
	"strconv"
)

// maxDescriptors bounds the search for a socket's owner.
const maxDescriptors = 1 << 16

// Alone returns the newest job if no other has had a process since it started, or else 0.
func (t *Table) Alone() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.jobs) - 1; last >= 0 && t.jobs[last].alone {
		return t.jobs[last].id
	}
	return 0
}

// Owner returns the job that has the sockets with these inodes. It returns 0
// unless all are found, and in one job.
func (t *Table) Owner(inodes []string) (owner int) {
	wanted := map[string]bool{}
	for _, inode := range inodes {
		wanted["socket:["+inode+"]"] = true
	}
	if len(wanted) == 0 {
		return 0
	}
	budget := maxDescriptors
	pids := commandPIDs()
	if i := slices.Index(pids, int(t.talker.Load())); i >= 0 { // a browser has many processes, and one that connects
		pids[i], pids[len(pids)-1] = pids[len(pids)-1], pids[i]
	}
	for _, pid := range slices.Backward(pids) {
		folder := "/proc/" + strconv.Itoa(pid) + "/fd/"
		for _, fd := range slices.Backward(numberedEntries(folder)) {
			if budget--; budget < 0 {
				return 0
			}
			target, _ := os.Readlink(folder + strconv.Itoa(fd))
			if !wanted[target] {
				continue
			}
			t.talker.Store(int64(pid))
			job := t.jobOf(pid)
			if job == 0 || (owner != 0 && job != owner) {
				return 0
			}
			if delete(wanted, target); len(wanted) == 0 {
				return job
			}
			owner = job
		}
	}
	return 0
}

func (t *Table) jobOf(pid int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	inode := tagOf(pid)
	if i := slices.IndexFunc(t.jobs, func(j *job) bool { return j.tag.inode == inode }); i >= 0 {
		return t.jobs[i].id
	}
	return 0
}
