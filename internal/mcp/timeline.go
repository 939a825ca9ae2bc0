package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// snapshotPrefix begins the name of each snapshot that a model takes. So those can go
// with their sandbox, and none can pass for one of the operator's.
const snapshotPrefix = "mcp-"

// longestPatch is how much of one is read, for a model to page through.
const longestPatch = 8 << 20

type snapshotArgs struct {
	Name string `json:"name,omitempty" jsonschema:"Letters, digits, '.', '_' and '-'. By default one is made up."`
}

type diffArgs struct {
	From     string   `json:"from,omitempty" jsonschema:"A snapshot's name. By default, the sandbox's creation."`
	To       string   `json:"to,omitempty" jsonschema:"A snapshot's name. By default, now."`
	Paths    []string `json:"paths,omitempty" jsonschema:"Only these, and what is beneath them."`
	Patch    bool     `json:"patch,omitempty" jsonschema:"Show the changed lines, as git diff does."`
	FromLine int      `json:"from_line,omitempty" jsonschema:"The first line to show, if it is long."`
}

type rollbackArgs struct {
	Ref string `json:"ref" jsonschema:"A snapshot's name, or @0 for the sandbox's creation."`
}

func (c *call) snapshot(ctx context.Context, args snapshotArgs) error {
	name := cmp.Or(args.Name, strings.ToLower(rand.Text()[:6]))
	if _, err := c.box.Snapshot(ctx, api.SnapshotSpec{Name: snapshotPrefix + name}); err != nil {
		return err
	}
	c.say("Took the snapshot " + name + ".")
	return nil
}

// resolve turns a model's word for a point into the daemon's, and knows only this sandbox's.
func (c *call) resolve(ctx context.Context, ref string) (string, error) {
	if ref == "" || strings.HasPrefix(ref, "@") {
		return ref, nil
	}
	snapshots, err := c.box.Snapshots(ctx)
	if err != nil {
		return "", err
	}
	for _, name := range []string{snapshotPrefix + ref, ref} {
		if i := slices.IndexFunc(snapshots, func(s api.Snapshot) bool { return s.Name == name }); i >= 0 {
			return snapshots[i].ID, nil
		}
	}
	known := []string{"@0"}
	for _, snapshot := range snapshots {
		if !snapshot.Automatic {
			known = append(known, strings.TrimPrefix(snapshot.Name, snapshotPrefix))
		}
	}
	return "", api.Errorf(api.NotFound, "the sandbox has no snapshot %.100q", ref).WithHint("it has %s", strings.Join(known, ", "))
}

func (c *call) diff(ctx context.Context, args diffArgs) (err error) {
	var diff api.Diff
	if diff.From, err = c.resolve(ctx, args.From); err != nil {
		return err
	}
	if diff.To, err = c.resolve(ctx, args.To); err != nil {
		return err
	}
	for _, name := range args.Paths {
		if !path.IsAbs(name) {
			name = path.Join(c.info.Workdir, name)
		}
		diff.Paths = append(diff.Paths, name)
	}
	read := c.changes
	if args.Patch {
		read = c.patch
	}
	text, err := read(ctx, diff)
	if err == nil {
		c.sayPage("diff", cmp.Or(text, "[Nothing differs.]"), args.FromLine, len(text) >= longestPatch)
	}
	return err
}

func (c *call) changes(ctx context.Context, diff api.Diff) (string, error) {
	changes, err := c.box.Diff(ctx, diff)
	var text strings.Builder
	for _, change := range changes {
		if change.Folder {
			change.Path += "/"
		}
		fmt.Fprintln(&text, change.Change, change.Path)
	}
	return text.String(), err
}

func (c *call) patch(ctx context.Context, diff api.Diff) (string, error) {
	patch, err := c.box.Patch(ctx, diff)
	if err != nil {
		return "", err
	}
	defer patch.Close()
	text, err := io.ReadAll(io.LimitReader(patch, longestPatch))
	return string(text), err
}

func (c *call) rollback(ctx context.Context, args rollbackArgs) error {
	ref, err := c.resolve(ctx, args.Ref)
	if err != nil {
		return err
	}
	done, err := c.box.Rollback(ctx, api.Rollback{Ref: ref})
	if err != nil {
		return err
	}
	c.say(fmt.Sprintf("Rolled back to %s. To undo this, roll back to %s.", args.Ref, done.Undo))
	c.sayLines(append(done.Warnings, notUndone(done.Outside)...)...)
	return nil
}

func notUndone(outside api.NotUndone) (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, "Not undone: "+fmt.Sprintf(format, args...)) }
	for _, event := range outside.Requests {
		if event.Kind == api.Request {
			add("%s %.300s", event.Method, event.URL)
		} else {
			add("%d bytes sent to %s:%d", event.Sent, event.Host, event.Port)
		}
	}
	for _, name := range outside.Writes {
		add("a change to %s, which is in a folder of the host's", name)
	}
	if outside.Truncated {
		add("more of the same")
	}
	if outside.Unlogged {
		add("whatever was done on the host's network")
	}
	return lines
}
