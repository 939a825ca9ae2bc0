package process

import (
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/wire"
)

const (
	meminfoInterval = 250 * time.Millisecond
	// fastestGrowth, in bytes a second, says how soon a limit could be reached.
	fastestGrowth = 8 << 30
	minInterval   = 4 * time.Millisecond
)

// CheckMemory keeps /proc/meminfo current, or does the killing that the kernel
// will not. It returns how soon to do so again.
func (t *Table) CheckMemory() time.Duration {
	var info unix.Sysinfo_t
	if (t.setup.KillAt == 0 && !t.setup.RefreshMeminfo) || unix.Sysinfo(&info) != nil {
		return meminfoInterval
	}
	total, free := int64(info.Totalram)*int64(info.Unit), int64(info.Freeram)*int64(info.Unit)
	if t.setup.RefreshMeminfo {
		refreshMeminfo(total, free)
		return meminfoInterval
	}
	// The cheap figure counts mapped files, which the host can take back.
	if total-free >= t.setup.KillAt && kilobytes("/proc/meminfo", "AnonPages:")<<10 >= t.setup.KillAt {
		t.killLargest()
	}
	return min(meminfoInterval, max(minInterval, time.Duration(float64(free)/fastestGrowth*float64(time.Second))))
}

func refreshMeminfo(total, free int64) {
	// In place and at one length, so that no reader sees it empty.
	if file, err := os.OpenFile("/proc/meminfo", os.O_WRONLY, 0); err == nil {
		_, _ = file.WriteString(wire.Meminfo(total, free))
		_ = file.Close()
	}
}

// killLargest does what Linux does when memory runs out.
func (t *Table) killLargest() {
	victim, largest := 0, int64(0)
	for _, pid := range commandPIDs() {
		if size := kilobytes("/proc/"+strconv.Itoa(pid)+"/status", "VmRSS:"); size > largest {
			victim, largest = pid, size
		}
	}
	if victim == 0 {
		return
	}
	process := "/proc/" + strconv.Itoa(victim)
	name, _ := os.ReadFile(process + "/comm")
	t.mu.Lock()
	for _, j := range t.running {
		if len(j.starved) < 8 && j.tag.marks(victim) {
			j.starved = append(j.starved, strings.TrimSpace(string(name)))
		}
	}
	_ = unix.Kill(victim, unix.SIGKILL)
	t.mu.Unlock()

	// Until its memory is back, the next check would kill another.
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(minInterval) {
		if kilobytes("/proc/meminfo", "AnonPages:")<<10 < t.setup.KillAt {
			return
		}
	}
}

// kilobytes reads a line such as "VmRSS:  12 kB", or returns 0.
func kilobytes(file, label string) int64 {
	text, _ := os.ReadFile(file)
	_, rest, _ := strings.Cut(string(text), "\n"+label)
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	value, _ := strconv.ParseInt(number, 10, 64)
	return value
}
