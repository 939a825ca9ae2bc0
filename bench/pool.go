package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

const poolName = "bench"

// claims times a claim and its first work against a peer. The pool refills as it
// would for anyone, but the peer gets its turn only once that is over.
func (l *lab) claims(pool api.PoolSpec, turns int, first func(client.Box) error, peer func() error) (ours, theirs time.Duration, err error) {
	pool.Name = poolName
	if _, err := l.client.CreatePool(l.ctx, pool); err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, l.client.RemovePool(l.ctx, poolName)) }()
	refill := func() error {
		err := l.removeAll()
		_, waitErr := l.client.AwaitPool(l.ctx, poolName)
		return errors.Join(err, waitErr)
	}
	if err := refill(); err != nil {
		return 0, 0, err
	}
	ourTimes, peerTimes, err := alternate(turns, func() error {
		claimed, err := l.client.Create(l.ctx, api.Spec{Pool: poolName, Name: "claimed", Env: map[string]string{"TASK": "7"}})
		if err == nil && !claimed.Warm {
			err = errors.New("a claim started cold")
		}
		if err != nil {
			return err
		}
		return first(l.client.Box(claimed.ID))
	}, refill, peer)
	if err != nil {
		return 0, 0, err
	}
	return ourTimes.median(), peerTimes.median(), nil
}

func sooner(work string, ours time.Duration, peerName string, peer time.Duration) []row {
	return []row{{work: work, ours: ms(ours), peer: peerName + " " + ms(peer), figure: float64(peer) / float64(ours), target: 20, atLeast: true, unit: "x"}}
}

func claimAndRun(l *lab) ([]row, error) {
	bubblewrap := l.command("bwrap", strings.Fields(`--unshare-all --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib
		--symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp true`)...)
	ours, peer, err := l.claims(api.PoolSpec{Size: 4}, 100, l.runTrue, bubblewrap)
	return ratio("API: claim, run true, get the result", ours, "bwrap", peer, 1), err
}

func claimPandas(l *lab) ([]row, error) {
	const sum = `import pandas; print(pandas.DataFrame({"a": [1, 2, 3]}).a.sum())`
	ours, peer, err := l.claims(api.PoolSpec{Size: 4, Preload: []string{"pandas"}}, 20, func(box client.Box) error {
		result, err := box.Python(l.ctx, sum)
		if err == nil && result.Stdout != "6\n" {
			err = fmt.Errorf("the cell gave %+v", result)
		}
		return err
	}, l.command("/usr/bin/python3", "-c", sum))
	return sooner("API: claim, and a first result of pandas", ours, "python3", peer), err
}

func claimBrowser(l *lab) ([]row, error) {
	pool := api.PoolSpec{Size: 4, Browser: true, Sandbox: api.Spec{Resolution: fullHD}}
	ours, peer, err := l.claims(pool, 10, func(box client.Box) error {
		_, err := box.Desktop().Screenshot(l.ctx, api.Shot{})
		return err
	}, func() error {
		// Headless, which spares it an X server and a window manager.
		home, err := os.MkdirTemp(l.dir, "chromium")
		if err != nil {
			return err
		}
		chromium := exec.Command("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-background-networking",
			"--window-size=1920,1080", "--user-data-dir="+home, "--screenshot="+home+"/page.png", "about:blank")
		chromium.Env = append(os.Environ(), "HOME="+home)
		if err = chromium.Run(); err == nil {
			_, err = os.Stat(home + "/page.png")
		}
		return err
	})
	return sooner("API: claim a desktop with its browser, and a screenshot", ours, "Chromium", peer), err
}

func burst(l *lab) ([]row, error) {
	const size, count = 20, 200
	_, err := l.client.CreatePool(l.ctx, api.PoolSpec{Name: poolName, Size: size})
	if err == nil {
		_, err = l.client.AwaitPool(l.ctx, poolName)
	}
	if err != nil {
		return nil, err
	}
	var failures atomic.Int32
	var all sync.WaitGroup
	began := time.Now()
	for range count {
		all.Go(func() {
			if _, err := l.createAndRun(api.Spec{Pool: poolName}); err != nil {
				fmt.Fprintln(os.Stderr, "in the burst:", err)
				failures.Add(1)
			}
		})
	}
	all.Wait()
	work := "Failures among " + strconv.Itoa(count) + " creates at once, on a pool of " + strconv.Itoa(size)
	return []row{{work: work, ours: "all in " + time.Since(began).Round(time.Millisecond).String(), figure: float64(failures.Load())}},
		errors.Join(l.client.RemovePool(l.ctx, poolName), l.removeAll())
}
