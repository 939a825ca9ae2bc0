package pace

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestABucketIsSharedByItsKeyAndQueues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		waits := func(key string, count int) (got []time.Duration) {
			for range count {
				wait, err := NewBucket(dir, key, Rate{Burst: 2, PerSecond: 1}).Reserve()
				if err != nil {
					t.Fatal(err)
				}
				got = append(got, wait/time.Second)
			}
			return got
		}
		got := slices.Concat(waits("a", 4), waits("b", 1))
		time.Sleep(time.Hour)
		if got = append(got, waits("a", 3)...); !slices.Equal(got, []time.Duration{0, 0, 1, 2, 0, 0, 0, 1}) {
			t.Errorf("the waits in seconds are %d", got)
		}
	})
}

func TestRetriesBackOffAndObeyTheServer(t *testing.T) {
	for name, c := range map[string]struct {
		passing bool
		after   time.Duration
		want    []time.Duration
	}{
		"a passing fault": {true, 0, []time.Duration{1, 2, 4}}, "with a delay": {true, 3 * time.Second, []time.Duration{3, 3, 4}},
		"a lasting one": {false, 0, nil}, "a day's quota": {true, 24 * time.Hour, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			var gaps []time.Duration
			last, fault := time.Now(), errors.New("fault")
			err := Retry(t.Context(), func(error) (bool, time.Duration) { return c.passing, c.after }, func(error, time.Duration) {}, func() error {
				gaps, last = append(gaps, time.Since(last)/time.Second), time.Now()
				return fault
			})
			if !errors.Is(err, fault) || !slices.Equal(gaps[1:], c.want) {
				t.Errorf("%s: waited %d seconds, and gave %v", name, gaps[1:], err)
			}
		})
	}
}

func TestFaultsAreJudgedOverAWindow(t *testing.T) {
	var h Health
	for i, step := range []struct {
		calls  int
		faulty bool
		want   Verdict
	}{{1, true, Healthy}, {19, false, Healthy}, {1, true, ReadOnly}, {19, false, Healthy}, {2, true, ReadOnly}, {1, true, Restart}, {50, false, Healthy}} {
		for range step.calls {
			h.Add(step.faulty)
		}
		if got := h.Verdict(); got != step.want {
			t.Errorf("after step %d: %d, and not %d", i, got, step.want)
		}
	}
}
