package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
)

// idle measures the whole machine, so that nothing escapes the count: guests,
// the kernel's share, and the growth of the daemon and the keeper.
func idle(l *lab) ([]row, error) {
	const count, compared = 1000, 100
	before, err := settledMemory()
	var starts samples
	for i := 0; i < count && err == nil; i++ {
		err = starts.time(func() error {
			_, err := l.createAndRun(api.Spec{})
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	after, err := settledMemory()
	if err != nil {
		return nil, err
	}
	each := float64(after-before) / count / 1e6
	return append(
		[]row{{work: "Memory of an idle sandbox, 1,000 at once", ours: fmt.Sprintf("%.2f MB", each), figure: each, target: 3, unit: " MB"}},
		// A tenth is about what two runs of a hundred differ by.
		ratio("The last 100 of them to start", starts[count-compared:].median(), "the first 100", starts[:compared].median(), 1.1)...,
	), l.removeAll()
}

// settledMemory waits for the kernel to finish freeing what came before.
func settledMemory() (int64, error) {
	previous, err := memoryInUse()
	for i := 0; i < 30 && err == nil; i++ {
		time.Sleep(time.Second)
		var now int64
		if now, err = memoryInUse(); max(now-previous, previous-now) < 4<<20 {
			break
		}
		previous = now
	}
	return previous, err
}

// memoryInUse is all memory but what is free and the cache of files on disk.
func memoryInUse() (int64, error) {
	text, err := os.ReadFile("/proc/meminfo")
	kB := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		var label string
		var value int64
		if _, err := fmt.Sscan(line, &label, &value); err == nil {
			kB[label] = value
		}
	}
	return (kB["MemTotal:"] - kB["MemFree:"] - kB["Buffers:"] - kB["Cached:"] + kB["Shmem:"]) << 10, err
}
