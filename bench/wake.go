package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/fumehood/fumehood/api"
)

// hoarder holds 50 MB, and then makes the file that it is given.
func hoarder(ready string) []string {
	return []string{"python3", "-c", "import os, sys, time; data = os.urandom(50 << 20); open(sys.argv[1], 'w'); time.sleep(3600)", ready}
}

// wake times both sides from an image in the page cache until their processes run.
func wake(l *lab) (rows []row, err error) {
	box, err := l.createAndRun(api.Spec{Tier: api.GVisor, Network: api.NetworkNone})
	if err != nil {
		return nil, err
	}
	if _, err := box.Exec(l.ctx, api.Command{Argv: hoarder("/tmp/ready"), Background: true}); err != nil {
		return nil, err
	}
	if _, err := box.Exec(l.ctx, api.Command{Argv: []string{"sh", "-c", "until [ -e /tmp/ready ]; do sleep 0.1; done"}, Timeout: api.Duration(time.Minute)}); err != nil {
		return nil, err
	}

	dir, err := l.bundle("runsc-wake", func(*specs.Spec) {}, hoarder("/ready")...)
	if err != nil {
		return nil, err
	}
	runsc := func(args ...string) func() error {
		flags := []string{"--root", l.dir + "/runsc-state", "--platform=systrap", "--network=none", "--ignore-cgroups", "--overlay2=none"}
		return l.command("runsc", append(flags, args...)...)
	}
	remove := runsc("delete", "--force", "sleeper")
	defer func() { err = errors.Join(err, remove()) }()
	if err := runsc("run", "--detach", "--bundle", dir, "sleeper")(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if _, err := os.Stat(dir + "/rootfs/ready"); err == nil {
			break
		} else if time.Now().After(deadline) {
			return nil, fmt.Errorf("the peer did not get ready: %w", err)
		}
	}
	if err := runsc("checkpoint", "--compression=none", "--image-path", dir+"/image", "sleeper")(); err != nil {
		return nil, err
	}

	var ours, peer samples
	sleep := func() error { _, err := box.Sleep(l.ctx); return err }
	resume := func() error { _, err := box.Resume(l.ctx); return err }
	restore := runsc("restore", "--detach", "--bundle", dir, "--image-path", dir+"/image", "sleeper")
	for range 21 {
		if err := errors.Join(remove(), sleep(), peer.time(restore), remove(), ours.time(resume)); err != nil {
			return nil, err
		}
	}
	return ratio("API: wake from disk with 50 MB, gvisor", ours.median(), "runsc restore", peer.median(), 1.2), box.Remove(l.ctx)
}
