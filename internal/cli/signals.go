package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// startGrace is how long a signal waits for its job to start.
const startGrace = time.Second

// signalled is the exit code of a program that a signal ended.
func signalled(s syscall.Signal) exitCode { return exitCode(api.ExitSignaled + int(s)) }

// relaySignals passes this process's signals to the job that comes on started,
// until ctx ends. Where it cannot, it calls abandon.
func relaySignals(ctx context.Context, started <-chan client.Job, abandon func(error)) {
	// Once caught, SIGPIPE no longer kills this process before it can end the job.
	caught := []os.Signal{syscall.SIGPIPE}
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) { // as under nohup
			caught = append(caught, s)
		}
	}
	signals := make(chan os.Signal, len(caught))
	signal.Notify(signals, caught...)

	go func() {
		var job *client.Job
		interrupted := false
		for s := range untilDone(ctx, signals) {
			number := s.(syscall.Signal)
			if number == syscall.SIGPIPE {
				continue
			}
			if job == nil {
				select {
				case running := <-started:
					job = &running
				case <-time.After(startGrace):
					abandon(signalled(number))
					return
				}
			}
			if number == syscall.SIGINT && interrupted {
				number = syscall.SIGKILL
				signal.Reset(syscall.SIGINT, syscall.SIGTERM) // should that not help, a third ends this process
			}
			interrupted = interrupted || number == syscall.SIGINT
			go relay(ctx, *job, number, abandon)
		}
	}()
}

func relay(ctx context.Context, job client.Job, number syscall.Signal, abandon func(error)) {
	// The signals that are relayed have the same numbers on every system.
	err := job.Signal(ctx, strconv.Itoa(int(number)))
	if err == nil {
		return
	}
	if info, unknown := job.Info(ctx); errors.Is(unknown, api.NotFound) || (unknown == nil && !info.Running) {
		return // it was quicker, and the rest of its output is on the way
	}
	abandon(fmt.Errorf("pass on the signal %q: %w", number.String(), err))
}

// untilDone yields what comes on a channel, until ctx ends.
func untilDone[T any](ctx context.Context, values <-chan T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for {
			select {
			case <-ctx.Done():
				return
			case value := <-values:
				if !yield(value) {
					return
				}
			}
		}
	}
}
