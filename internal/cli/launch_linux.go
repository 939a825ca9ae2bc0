package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/home"
)

const (
	daemonName = "fumehoodd"

	// exitLockHeld is the exit code of a daemon that found another in its place.
	exitLockHeld = 3

	startTimeout = time.Minute // a daemon first takes over every sandbox
	rivalGrace   = 250 * time.Millisecond
	maxLogShown  = 4 << 10
)

// daemonProgram returns the real path of the daemon that goes with this program.
func daemonProgram() (string, error) {
	program, err := findProgram(daemonName)
	if err != nil {
		return "", api.AsError(err).WithHint("%s, or set FUMEHOOD_URL to use a remote daemon", api.AsError(err).Hint)
	}
	return program, nil
}

func becomeDaemon(args []string) error { return become(daemonName, args) }

// become replaces this process with another of Fumehood's programs.
func become(name string, args []string) error {
	program, err := findProgram(name)
	if err != nil {
		return err
	}
	return fmt.Errorf("run %s: %w", program, syscall.Exec(program, append([]string{program}, args...), os.Environ()))
}

// startDaemon returns once a local daemon answers. That may be one which
// another client started at the same time.
func startDaemon(ctx context.Context) error {
	dir, err := home.Find()
	if err != nil {
		return err
	}
	probe, err := client.New(client.Config{Socket: dir.Socket()})
	if err != nil {
		return err
	}
	defer probe.Close()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	var daemon *launch
	var exited <-chan struct{}
	relaunch := time.After(0)
	for {
		select {
		case <-relaunch:
			if daemon, err = launchDaemon(dir); err != nil {
				return err
			}
			exited = daemon.exited
		case <-exited:
			if daemon.process.ProcessState.ExitCode() != exitLockHeld {
				return daemon.failure(dir)
			}
			// The lock's holder is about to answer, or else is on its way out.
			exited, relaunch = nil, time.After(rivalGrace)
		case <-time.After(pollInterval):
			if answering, err := probe.Daemon(ctx); err == nil {
				if exited != nil && !daemon.includes(answering.PID) {
					daemon.awaitDefeat()
				}
				return nil
			}
		case <-ctx.Done():
			return api.Errorf(api.Unavailable, "no daemon answers at %s after %v", dir.Socket(), startTimeout).
				WithHint("its log is %s, and its pid is in %s", dir.Log(), dir.PIDFile())
		}
	}
}

// launch is one attempt at starting a daemon.
type launch struct {
	process  *exec.Cmd
	exited   chan struct{}
	logStart int64
}

func launchDaemon(dir home.Dir) (*launch, error) {
	program, err := daemonProgram()
	if err != nil {
		return nil, err
	}
	log, err := openLog(dir)
	if err != nil {
		return nil, api.Errorf(api.Unavailable, "start the daemon: %v", err).WithHint("set FUMEHOOD_HOME to a folder that you can write to")
	}
	defer log.Close()

	l := &launch{process: exec.Command(program), exited: make(chan struct{})}
	l.logStart, _ = log.Seek(0, io.SeekEnd) // at worst, older lines are shown too
	l.process.Dir = "/"
	l.process.Env = append(os.Environ(), "FUMEHOOD_HOME="+string(dir))
	l.process.Stdout, l.process.Stderr = log, log
	l.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	withholdDescriptors()
	if err := l.process.Start(); err != nil {
		return nil, api.Errorf(api.Unavailable, "start the daemon: %v", err)
	}
	go func() {
		defer close(l.exited)
		_ = l.process.Wait() // ProcessState says how it ended
	}()
	return l, nil
}

func openLog(dir home.Dir) (*os.File, error) {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(dir.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// withholdDescriptors keeps what this process inherited from its children. A
// daemon that held a caller's pipe would keep its reader waiting for ever.
func withholdDescriptors() {
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc the daemon will not get far
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

// includes reports whether a process came of this launch. A plain user's daemon
// answers from a child of the process that was started, in the same session.
func (l *launch) includes(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == l.process.Process.Pid
}

// awaitDefeat waits for a daemon that lost a race to notice. If it were slow
// enough, it would find the lock free after the next "daemon stop".
func (l *launch) awaitDefeat() {
	select {
	case <-l.exited:
	case <-time.After(time.Second):
	}
}

// failure explains a daemon that exited before it answered, in its own words.
func (l *launch) failure(dir home.Dir) error {
	logged, err := readTail(dir.Log(), l.logStart)
	if err != nil {
		logged = err.Error()
	}
	return api.Errorf(api.Unavailable, "the daemon ended as it started (%v)\n%s", l.process.ProcessState, logged).
		WithHint("its log is %s", dir.Log())
}

// readTail returns the last of what a file holds from start on.
func readTail(path string, start int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return "", err
	}
	tail, err := io.ReadAll(io.NewSectionReader(file, max(start, end-maxLogShown), maxLogShown))
	return string(tail), err
}

// daemonLingers says whether a daemon's process has yet to finish exiting. One
// that has, and that nobody has reaped, is a zombie with a single thread.
func daemonLingers(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // one that is gone has no name
	has := func(field string) bool { return strings.Contains(string(status), field) }
	exited := has("\nState:\tZ") && has("\nThreads:\t1\n")
	return has("Name:\t"+daemonName) && !exited
}
