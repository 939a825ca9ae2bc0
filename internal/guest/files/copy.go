package files

import (
	"path/filepath"

	"github.com/fumehood/fumehood/internal/archive"
)

func (c *call) pack() error {
	body := c.stream.BodyWriter()
	err := c.asUser(func() (err error) {
		source := c.Path
		if c.Follow {
			if source, err = filepath.EvalSymlinks(source); err != nil {
				return err
			}
		}
		return archive.Pack(body, source, c.Top)
	})
	if err != nil {
		return err
	}
	return body.Close()
}

func (c *call) unpack() error {
	return c.acknowledge(func() error { return archive.Unpack(c.stream.BodyReader(), c.Path, inSandbox(c.Top)) })
}

// inSandbox accepts what the user could as well make with a command. A link to
// /usr/bin/python3 is ordinary here, and still leads no further than the sandbox.
func inSandbox(top string) archive.Options {
	return archive.Options{Top: top, OutsideLinks: true, Trusted: true}
}
