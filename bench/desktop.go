package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

var fullHD = api.Resolution{Width: 1920, Height: 1080}

// textPage fills the browser with a field, and newText that with words never seen before.
const (
	textPage = `data:text/html,<textarea autofocus spellcheck=false style="position:fixed;inset:0;border:0;font:16px serif"></textarea>`
	newText  = `document.querySelector("textarea").value = Array.from({length: 3500}, () => Math.random().toString(36).slice(2, 4 + Math.random() * 8)).join(" ");
		document.querySelector("textarea").setSelectionRange(2000, 2000); document.querySelector("textarea").scrollTop = 0`
)

func (l *lab) createDesktop() (client.Box, error) {
	return l.createAndRun(api.Spec{Resolution: fullHD, Mounts: []api.Mount{{Source: l.program(), Target: "/opt/bench"}}})
}

// inside runs a peer on the sandbox's own screen. Its time is the guest's, with no API in it.
func (l *lab) inside(box client.Box, argv ...string) (api.Result, error) {
	result, err := box.Exec(l.ctx, api.Command{Argv: argv})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("%s exited with %d: %s", argv[0], result.ExitCode, result.Stderr)
	}
	return result, err
}

func screenshots(l *lab) ([]row, error) {
	box, err := l.createDesktop()
	if err == nil {
		err = box.Browser().Open(l.ctx, textPage)
	}
	if err != nil {
		return nil, err
	}
	settle := api.DesktopAction{Type: api.DesktopSettle}
	whole, err := l.againstScrot(box, "a new frame of text", 6, func() error {
		if err := box.Browser().Eval(l.ctx, newText, new(any)); err != nil {
			return err
		}
		_, err := box.Desktop().Do(l.ctx, api.DesktopAction{Type: api.DesktopWaitForChange}, settle)
		return err
	})
	if err != nil {
		return nil, err
	}
	keystroke, err := l.againstScrot(box, "after one keystroke", 25, func() error {
		_, err := box.Desktop().Do(l.ctx, api.DesktopAction{Type: api.DesktopType, Text: "i"}, settle)
		return err
	})
	if err != nil {
		return nil, err
	}
	return append(whole, keystroke[0]), box.Remove(l.ctx)
}

// againstScrot returns rows for the time and the size of a screenshot after a change.
func (l *lab) againstScrot(box client.Box, what string, target float64, change func() error) ([]row, error) {
	const turns, file = 30, "/dev/shm/scrot.png"
	var ours, peer samples
	var picture, before []byte
	for range turns {
		if err := change(); err != nil {
			return nil, err
		}
		if err := ours.time(func() (err error) { picture, err = box.Desktop().Screenshot(l.ctx, api.Shot{}); return err }); err != nil {
			return nil, err
		}
		if slices.Equal(picture, before) {
			return nil, errors.New("the screen did not change")
		}
		scrot, err := l.inside(box, "scrot", "--overwrite", file)
		if err != nil {
			return nil, err
		}
		before, peer = picture, append(peer, time.Duration(scrot.DurationMS*float64(time.Millisecond)))
	}
	theirs, err := box.Files().Stat(l.ctx, file)
	kB := func(size int) string { return strconv.Itoa(size/1000) + " kB" }
	return []row{
		{work: "Screenshot, " + what, ours: ms(ours.median()), peer: "scrot " + ms(peer.median()), figure: float64(peer.median()) / float64(ours.median()), target: target, atLeast: true, unit: "x"},
		{work: "Its size", ours: kB(len(picture)), peer: "scrot " + kB(int(theirs.Size)), figure: float64(len(picture)) / float64(theirs.Size), target: 1.5, unit: "x"},
	}, err
}

func clicks(l *lab) ([]row, error) {
	box, err := l.createDesktop()
	if err != nil {
		return nil, err
	}
	var ours, peer samples
	for range 10 {
		for i := 0; i < clicksInATurn && err == nil; i++ {
			err = ours.time(func() error { return box.Desktop().Click(l.ctx, clickPlace(i), 100) })
		}
		bare, bareErr := l.inside(box, "/opt/bench", clickMode)
		median, parseErr := time.ParseDuration(bare.Stdout)
		if err = errors.Join(err, bareErr, parseErr); err != nil {
			return nil, err
		}
		peer = append(peer, median)
	}
	return []row{{
		work: "API: a click", ours: ms(ours.median()), peer: "XTEST " + ms(peer.median()),
		figure: (ours.median() - peer.median()).Seconds() * 1000, target: 0.5, unit: " ms",
	}}, box.Remove(l.ctx)
}

func coldDesktop(l *lab) ([]row, error) {
	var stopBare func() error
	ours, peer, err := alternate(30, func() error {
		created, err := l.client.Create(l.ctx, api.Spec{Resolution: fullHD})
		if err == nil {
			_, err = l.client.Box(created.ID).Desktop().Screenshot(l.ctx, api.Shot{})
		}
		return err
	}, func() error {
		if stopBare != nil {
			return errors.Join(stopBare(), l.removeAll())
		}
		return l.removeAll()
	}, func() (err error) {
		stopBare, err = l.startBareDesktop()
		return err
	})
	if stopBare != nil {
		err = errors.Join(err, stopBare())
	}
	if err != nil {
		return nil, err
	}
	return ratio("API: create with a desktop, and a first screenshot", ours.median(), "Xvnc and openbox", peer.median(), 1.5), nil
}

// startBareDesktop returns once the window manager says that it has started.
func (l *lab) startBareDesktop() (stop func() error, err error) {
	var started []*exec.Cmd
	stop = func() (err error) {
		for _, program := range slices.Backward(started) {
			err = errors.Join(err, program.Process.Signal(syscall.SIGTERM))
			_ = program.Wait() // it reports the signal
		}
		started = nil
		return err
	}
	const display = ":77"
	for _, argv := range [][]string{
		{"Xvnc", display, "-geometry", fullHD.String(), "-depth", "24", "-displayfd", "1", "-nolisten", "unix", "-extension", "GLX", "-SecurityTypes", "None", "-localhost"},
		{"openbox", "--sm-disable", "--startup", "echo"},
	} {
		program := exec.Command(argv[0], argv[1:]...)
		program.Env = []string{"DISPLAY=" + display, "HOME=" + l.dir, "PATH=" + os.Getenv("PATH")}
		output, err := program.StdoutPipe()
		if err == nil {
			err = program.Start()
		}
		if err == nil {
			started = append(started, program)
			_, err = bufio.NewReader(output).ReadString('\n')
		}
		if err != nil {
			return stop, fmt.Errorf("start %s: %w", argv[0], err)
		}
	}
	return stop, nil
}

// screenshotMemory compares medians, since a collected heap rises and falls.
func screenshotMemory(l *lab) ([]row, error) {
	const warmUp, count, compared = 1000, 10_000, 1000
	daemon, daemonErr := l.client.Daemon(l.ctx)
	box, err := l.createDesktop()
	if err = errors.Join(err, daemonErr); err == nil {
		_, err = box.Desktop().Do(l.ctx, api.DesktopAction{Type: api.DesktopLaunch, Argv: []string{"xterm", "-e", "cat"}})
	}
	var megabytes []float64
	for i := 0; i < warmUp+count && err == nil; i++ {
		_, err = box.Desktop().Do(l.ctx, api.DesktopAction{Type: api.DesktopType, Text: strconv.Itoa(i) + " "}, api.DesktopAction{Type: api.DesktopScreenshot})
		if i >= warmUp && i%10 == 0 && err == nil {
			stats, statsErr := box.Stats(l.ctx)
			outside, outsideErr := anonymousMB(daemon.PID)
			megabytes, err = append(megabytes, float64(stats.Memory)/1e6+outside), errors.Join(statsErr, outsideErr)
		}
	}
	if err != nil {
		return nil, err
	}
	median := func(part []float64) float64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	first, last := median(megabytes[:compared/10]), median(megabytes[(count-compared)/10:])
	return []row{{
		work: "Memory of sandbox and daemon after 10,000 screenshots", ours: fmt.Sprintf("%.1f MB", last), peer: fmt.Sprintf("at first, %.1f MB", first),
		figure: 100 * (last/first - 1), target: 5, unit: "%",
	}}, box.Remove(l.ctx)
}
