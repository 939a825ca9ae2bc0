package admission

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/fumehood/fumehood/api"
)

func TestTenantsTakeTurnsAndAFullQueueIsOnlyItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &Gate{Slots: 1, Queue: 3, Patience: time.Minute, Shortage: func() string { return "" }}
		leave, _ := gate.Enter(t.Context(), "a")
		var order string
		for _, tenant := range []string{"a", "a", "a", "b", "b", "c"} {
			go func() {
				if leave, err := gate.Enter(t.Context(), tenant); err == nil {
					order += tenant
					leave()
				}
			}()
			synctest.Wait()
		}
		if _, err := gate.Enter(t.Context(), "a"); !errors.Is(err, api.Busy) || api.AsError(err).RetryAfter == 0 {
			t.Errorf("past the queue's bound: %+v", err)
		}
		leave()
		if synctest.Wait(); order != "abcaba" || gate.Waiting() != 0 {
			t.Errorf("they started as %q", order)
		}
	})
}

func TestAStartWaitsForMemoryAndNotForever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var freed atomic.Bool
		gate := &Gate{Slots: 1, Queue: 1, Patience: time.Minute, Shortage: func() string {
			if freed.Load() {
				return ""
			}
			return "memory is short"
		}}
		if _, err := gate.Enter(t.Context(), "a"); !errors.Is(err, api.Busy) || !strings.Contains(err.Error(), "memory is short") {
			t.Errorf("with no memory: %v", err)
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := gate.Enter(impatient, "a"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("for a caller who left: %v", err)
		}
		time.AfterFunc(time.Second, func() { freed.Store(true) })
		if _, err := gate.Enter(t.Context(), "a"); err != nil {
			t.Errorf("once there is memory: %v", err)
		}
	})
}

func TestMemoryIsJudgedByUseUnderTheTightestLimit(t *testing.T) {
	const roomy, tight = "MemTotal: 10485760 kB\nMemFree: 1 kB\nMemAvailable: 2097152 kB\n", "MemTotal: 10485760 kB\nMemAvailable: 2097151 kB\n"
	const v1, v2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/pod/"
	for name, c := range map[string]struct {
		files map[string]string
		short string
	}{
		"a fifth is free": {map[string]string{"proc/meminfo": roomy}, ""},
		"less is":         {map[string]string{"proc/meminfo": tight}, "the host"},
		"a full parent on v2": {map[string]string{
			"proc/meminfo": roomy, "proc/self/cgroup": "0::/pod/daemon\n", v2 + "daemon/memory.max": "max\n",
			v2 + "memory.max": "1000\n", v2 + "memory.current": "900\n", v2 + "memory.stat": "inactive_file 50\nactive_file 49\n",
		}, "cgroup"},
		"a container full of cache on v1": {map[string]string{
			"proc/meminfo": roomy, "proc/self/cgroup": "4:memory:/docker/abc\n",
			v1 + "memory.limit_in_bytes": "1000\n", v1 + "memory.usage_in_bytes": "900\n", v1 + "memory.stat": "total_inactive_file 50\ntotal_active_file 50\n",
		}, ""},
	} {
		machine := fstest.MapFS{}
		for path, text := range c.files {
			machine[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := OpenMemory(machine, Reserve{Percent: 20}).Shortage(); (got == "") != (c.short == "") || !strings.Contains(got, c.short) {
			t.Errorf("%s: %q", name, got)
		}
	}
}
