package policy

import (
	"cmp"
	"time"

	"github.com/fumehood/fumehood/api"
)

// CheckResolution decides whether a screen can have a size.
func CheckResolution(size api.Resolution) error {
	if min(size.Width, size.Height) < api.MinScreenSide || max(size.Width, size.Height) > api.MaxScreenSide {
		return invalid("a screen cannot have the resolution %s", size).WithHint("each side is from %d to %d pixels", api.MinScreenSide, api.MaxScreenSide)
	}
	return nil
}

// CheckBrowserSettings accepts none, too.
func CheckBrowserSettings(s api.BrowserSettings) error {
	const mostRetries, longest = 100, api.Duration(time.Hour)
	switch {
	case min(s.Timeout, s.Backoff, s.MaxBackoff) < 0 || max(s.Timeout, s.Backoff, s.MaxBackoff) > longest:
		return invalid("the browser's timeout and backoff are at most %s", longest)
	case s.Retries != nil && (*s.Retries < 0 || *s.Retries > mostRetries):
		return invalid("the browser's retries are from 0 to %d, not %d", mostRetries, *s.Retries)
	}
	return nil
}

func checkDesktop(spec *api.Spec) (err error) {
	if spec.KeepFrames < 0 || spec.KeepFrames > maxSize {
		return invalid("the screenshots to keep must be between 0 and %s", maxSize)
	}
	if !spec.Resolution.IsZero() {
		err = CheckResolution(spec.Resolution)
	}
	return cmp.Or(err, CheckBrowserSettings(spec.Browser))
}
