package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// process is the id of a process on the host.
type process int

// read returns one of the process's files in /proc, or nothing if it is gone.
func (p process) read(name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", int(p), name))
	return string(text)
}

// status returns the first word of a field in /proc/PID/status.
func (p process) status(field string) (value string) {
	_, rest, _ := strings.Cut(p.read("status"), "\n"+field+":")
	_, _ = fmt.Sscan(rest, &value) // it stays empty if there is none
	return value
}

// alive is false once all threads have exited, reaped or not.
func (p process) alive() bool {
	state := p.status("State")
	return state != "" && (state != "Z" || p.status("Threads") != "1")
}

func (p process) name() string { return strings.TrimSpace(p.read("comm")) }

func (p process) String() string { return fmt.Sprintf("process %d (%s)", int(p), p.name()) }

func (p process) kill() { _ = syscall.Kill(int(p), syscall.SIGKILL) } // it may have exited

// descendants lists the living processes beneath one.
func descendants(pid int) (found []process) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for text := range strings.FieldsSeq(string(children)) {
			child, _ := strconv.Atoi(text)
			found = append(append(found, process(child)), descendants(child)...)
		}
	}
	return slices.DeleteFunc(found, func(p process) bool { return !p.alive() })
}
