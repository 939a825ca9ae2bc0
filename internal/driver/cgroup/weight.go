package cgroup

import (
	"path/filepath"
	"slices"
	"strings"
)

// weightFiles set a group's share of a disk, each for one of the kernel's schedulers.
var weightFiles = []string{"io.weight", "io.bfq.weight", "blkio.bfq.weight"}

// DisksHonourWeights reports whether any disk is shared out by BFQ or by the
// cost model. Otherwise the kernel accepts a weight, and does nothing with it.
func DisksHonourWeights() bool {
	schedulers, _ := filepath.Glob("/sys/block/*/queue/scheduler") // fails only on a bad pattern
	return strings.Contains(read("/sys/fs/cgroup/io.cost.qos"), "enable=1") ||
		slices.ContainsFunc(schedulers, func(file string) bool { return strings.Contains(read(file), "[bfq]") })
}

func canWeigh(dir string) bool {
	return slices.ContainsFunc(weightFiles, func(file string) bool { return exists(dir + "/" + file) }) && DisksHonourWeights()
}
