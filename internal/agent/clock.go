package agent

import "time"

// clock is a task's running time. It stands still while a person is waited for.
type clock struct {
	before time.Duration
	since  time.Time // zero while it stands
	limit  time.Duration
	expire func()
	timer  *time.Timer
}

func (c *clock) resume(ran, limit time.Duration, expire func()) {
	c.before, c.since, c.limit, c.expire = ran, time.Now(), limit, expire
	if limit > 0 {
		c.timer = time.AfterFunc(limit-ran, expire)
	}
}

// pause returns what makes it go on.
func (c *clock) pause() (resume func()) {
	if c.before, c.since = c.read(), (time.Time{}); c.timer != nil {
		c.timer.Stop()
	}
	return func() { c.resume(c.before, c.limit, c.expire) }
}

func (c *clock) read() time.Duration {
	if c.since.IsZero() {
		return c.before
	}
	return c.before + time.Since(c.since)
}
