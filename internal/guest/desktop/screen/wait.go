package screen

import (
	"cmp"
	"context"
	"errors"
	"image"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

const (
	defaultQuiet = 150 * time.Millisecond
	// firstResponse is how long a program is given to start drawing after an action.
	// Chromium has been seen to take 143 ms.
	firstResponse = 400 * time.Millisecond
	// lookPause bounds the work that constant drawing makes for those who wait.
	lookPause = 15 * time.Millisecond
)

var errRestless = errors.New("the screen is still changing")

// Settle waits until nothing but a caret has been drawn for the time quiet, and
// reports whether that happened within limit.
func (s *Screen) Settle(ctx context.Context, quiet, limit time.Duration) (still bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errRestless)
	defer cancel()
	err = s.settle(ctx, cmp.Or(quiet, defaultQuiet))
	if errors.Is(err, errRestless) {
		return false, nil
	}
	return err == nil, err
}

func (s *Screen) settle(ctx context.Context, quiet time.Duration) error {
	watcher, stop := s.activity.watch()
	defer stop()
	for start := time.Now(); ; {
		if err := s.activity.catchUp(ctx); err != nil {
			return err
		}
		drawn, marked := s.activity.times()
		left := time.Until(stillAt(start, drawn, marked, quiet))
		if left <= 0 {
			return nil
		}
		if err := watcher.sleep(ctx, time.After(left)); err != nil {
			return err
		}
	}
}

// stillAt returns when the screen counts as still, if nothing more is drawn.
func stillAt(start, drawn, marked time.Time, quiet time.Duration) time.Time {
	at := later(start, drawn).Add(quiet)
	if marked.After(drawn) {
		return later(at, marked.Add(firstResponse))
	}
	return at
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// AwaitChange waits until more than a caret in area, or else in the whole screen,
// differs from the last capture or mark. So it also sees a change that came before
// it was called.
func (s *Screen) AwaitChange(ctx context.Context, area image.Rectangle, limit time.Duration) error {
	timedOut := api.Errorf(api.TimedOut, "the screen did not change within %s", limit)
	if !area.Empty() {
		timedOut = api.Errorf(api.TimedOut, "the region did not change within %s", limit)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, timedOut)
	defer cancel()

	if err := s.lock(ctx); err != nil {
		return err
	}
	watcher, stop := s.activity.watch()
	defer stop()
	before, err := s.baseline(ctx, area)
	screen := s.mirror.area
	s.unlock()
	if err != nil {
		return err
	}
	for s.activity.bounds() == screen {
		if dirty := s.activity.takeDirty(watcher).Intersect(before.area); !dirty.Empty() {
			now, err := s.read(ctx, dirty)
			if _, shrunk := errors.AsType[xproto.MatchError](err); shrunk {
				break
			} else if err != nil {
				return err
			}
			if changed := before.difference(now); !changed.Empty() && !isCaret(changed) {
				break
			}
		}
		if err := watcher.sleep(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

// baseline copies area from the mirror, which later captures overwrite. If there has
// been no capture or mark yet, it is the screen as it is now. The caller holds the lock.
func (s *Screen) baseline(ctx context.Context, area image.Rectangle) (bitmap, error) {
	prepare := s.activity.catchUp // a mark's request may still be on its way
	if s.mirror.data == nil {
		prepare = s.refresh
	}
	if err := prepare(ctx); err != nil {
		return bitmap{}, err
	}
	area, err := within(s.activity.bounds(), area)
	if err != nil {
		return bitmap{}, err
	}
	return s.mirror.crop(area.Intersect(s.mirror.area)), nil
}

// read gets an area through the socket, and so leaves the mirror as it is.
func (s *Screen) read(ctx context.Context, area image.Rectangle) (bitmap, error) {
	reply, err := display.Await(ctx, xproto.GetImage(s.conn, xproto.ImageFormatZPixmap, xproto.Drawable(s.activity.root),
		int16(area.Min.X), int16(area.Min.Y), uint16(area.Dx()), uint16(area.Dy()), allPlanes).Reply)
	if err != nil {
		return bitmap{}, err
	}
	return bitmap{area: area, data: reply.Data}, nil
}

// sleep returns shortly after something is drawn, or at the alarm.
func (w *watcher) sleep(ctx context.Context, alarm <-chan time.Time) error {
	select {
	case <-w.wake:
		time.Sleep(lookPause)
	case <-alarm:
	case <-w.gone:
		return display.ErrGone
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
