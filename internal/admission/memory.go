package admission

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// Reserve is the memory to keep free: a share of the host's, or a size.
type Reserve struct {
	Percent float64
	Size    api.Size
}

// ParseReserve reads "20%" or "4g".
func ParseReserve(text string) (r Reserve, err error) {
	number, isShare := strings.CutSuffix(text, "%")
	if !isShare {
		if r.Size, err = api.ParseSize(text); err == nil && r.Size > 0 && r.Size < api.MiB {
			err = fmt.Errorf("%s is no memory to speak of; for a share, write %s%%", r.Size, text)
		}
		return r, err
	}
	if r.Percent, err = strconv.ParseFloat(number, 64); err != nil || !(r.Percent >= 0 && r.Percent <= 100) {
		return r, fmt.Errorf("%q is not a share from 0%% to 100%%", text)
	}
	return r, nil
}

// Memory is that of the machine, and of any cgroup that limits the daemon to less,
// as in a container.
type Memory struct {
	root    fs.FS
	reserve Reserve
	cgroups []limited
}

type limited struct {
	dir   string
	limit api.Size
	files cgroupFiles
}

type cgroupFiles struct{ mount, limit, usage, statPrefix string }

var (
	cgroupV1 = cgroupFiles{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}
	cgroupV2 = cgroupFiles{"sys/fs/cgroup", "memory.max", "memory.current", ""}
)

// OpenMemory finds the limits on this process. root is the machine's files.
func OpenMemory(root fs.FS, reserve Reserve) *Memory {
	m := &Memory{root: root, reserve: reserve}
	total := field(m.read("proc/meminfo"), "MemTotal:") * api.KiB
	for line := range strings.Lines(m.read("proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		files := cgroupV2
		if len(parts) == 3 && parts[1] == "memory" {
			files = cgroupV1
		} else if len(parts) < 3 || parts[1] != "" {
			continue
		}
		for dir := path.Join(files.mount, parts[2]); strings.HasPrefix(dir, files.mount); dir = path.Dir(dir) {
			if limit := field(m.read(path.Join(dir, files.limit)), ""); limit > 0 && limit < total {
				m.cgroups = append(m.cgroups, limited{dir, limit, files})
			}
		}
	}
	return m
}

// Shortage is for a [Gate]. It goes by what is in use, and takes cached files as free.
func (m *Memory) Shortage() string {
	info := m.read("proc/meminfo")
	shortage := m.judge("the host", field(info, "MemTotal:")*api.KiB, field(info, "MemAvailable:")*api.KiB)
	for i := 0; i < len(m.cgroups) && shortage == ""; i++ {
		c := m.cgroups[i]
		stat := m.read(path.Join(c.dir, "memory.stat"))
		cached := field(stat, c.files.statPrefix+"inactive_file ") + field(stat, c.files.statPrefix+"active_file ")
		shortage = m.judge("the daemon's cgroup", c.limit, c.limit-field(m.read(path.Join(c.dir, c.files.usage)), "")+cached)
	}
	return shortage
}

func (m *Memory) judge(whose string, total, free api.Size) string {
	if kept := max(m.reserve.Size, api.Size(float64(total)*m.reserve.Percent/100)); max(free, 0) < kept {
		return fmt.Sprintf("%s has %s of memory free, of which %s is to stay so", whose, max(free, 0), kept)
	}
	return ""
}

func (m *Memory) read(name string) string {
	text, _ := fs.ReadFile(m.root, name) // what is missing sets no limit
	return string(text)
}

// field returns the number that follows a label at the start of a line, or 0.
func field(text, label string) api.Size {
	_, rest, _ := strings.Cut("\n"+text, "\n"+label)
	line, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 10, 64)
	return api.Size(number)
}
