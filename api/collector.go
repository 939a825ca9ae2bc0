package api

import (
	"strings"
	"unicode/utf8"
)

// MaxResultRecording is the largest recording in a [Result]. A stream has any.
const MaxResultRecording = 64 * MiB

// Collector gathers a command's stream into a [Result].
type Collector struct {
	result         Result
	stdout, stderr cappedText
	recording      []byte
	recorded       Size // all that came of it
}

// Add takes the stream's next event, and returns its error if it is one.
func (c *Collector) Add(event Event) error {
	switch {
	case event.Error != nil:
		return event.Error
	case event.Started != nil:
		c.result.Job, c.result.TierChoice = event.Started.Job, event.Started.TierChoice
	case event.Exit != nil:
		c.result.Outcome = *event.Exit
		c.result.Recording = c.recording // only now is it whole
	case len(event.Recording) > 0:
		if c.recorded += Size(len(event.Recording)); c.recorded > MaxResultRecording {
			c.recording, c.result.Truncated = nil, true
		} else {
			c.recording = append(c.recording, event.Recording...)
		}
	case event.Dropped > 0:
		c.result.Truncated = true
	}
	c.stdout.add(event.Stdout)
	c.stderr.add(event.Stderr)
	return nil
}

// Result returns what the events so far add up to.
func (c *Collector) Result() Result {
	result := c.result
	result.Stdout, result.Stderr = c.stdout.String(), c.stderr.String()
	result.Truncated = result.Truncated || c.stdout.cut || c.stderr.cut
	if result.Denials == nil {
		result.Denials = []Denial{}
	}
	return result
}

// cappedText keeps the first [MaxResultOutput] bytes that it is given.
type cappedText struct {
	data []byte
	cut  bool
}

func (t *cappedText) add(data []byte) {
	if room := int(MaxResultOutput) - len(t.data); len(data) > room {
		data, t.cut = data[:room], true
	}
	t.data = append(t.data, data...)
}

func (t *cappedText) String() string {
	data := t.data
	if t.cut {
		last := len(data) - 1
		for last > len(data)-utf8.UTFMax && !utf8.RuneStart(data[last]) {
			last--
		}
		if !utf8.FullRune(data[last:]) {
			data = data[:last]
		}
	}
	return strings.ToValidUTF8(string(data), string(utf8.RuneError))
}
