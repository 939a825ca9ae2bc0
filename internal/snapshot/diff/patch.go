package diff

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1"
	"fmt"
	"io"
	"path"
	"strings"

	lines "github.com/rogpeppe/go-internal/diff"

	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// maxText bounds the files that are compared by line. Larger ones are streamed as binary.
const maxText = 8 << 20

// Patch writes what differs in git's format, which knows files and links, and of a
// mode only whether it is executable. Paths beneath relativeTo are relative to it,
// and others to the root.
func Patch(ctx context.Context, w io.Writer, objects object.Getter, from, to State, o Options, relativeTo string) error {
	p := patcher{ctx: ctx, out: bufio.NewWriter(w)}
	err := Walk(ctx, objects, from, to, o, func(d Difference) error {
		if err := d.Whole(); err != nil {
			return err
		}
		name, ok := Beneath(path.Join("/", relativeTo), d.Path)
		if !ok || name == "." {
			name = d.Path[1:]
		}
		before, after := blob(d.Old), blob(d.New)
		if before != nil && after != nil && before.Kind != after.Kind {
			if err := p.file(name, before, nil); err != nil {
				return err
			}
			before = nil
		}
		return p.file(name, before, after)
	})
	if err != nil {
		return err
	}
	return p.out.Flush()
}

// blob returns a node if git could keep it.
func blob(n *Node) *Node {
	if n == nil || (n.Kind != tree.File && n.Kind != tree.Symlink) {
		return nil
	}
	return n
}

func gitMode(n *Node) string {
	switch {
	case n == nil:
		return ""
	case n.Kind == tree.Symlink:
		return "120000"
	case n.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}

// A patcher leaves errors of writing to out, which keeps the first.
type patcher struct {
	ctx context.Context
	out *bufio.Writer
}

func (p patcher) file(name string, before, after *Node) error {
	oldID, err := p.blobID(before)
	if err != nil {
		return err
	}
	newID, err := p.blobID(after)
	oldMode, newMode := gitMode(before), gitMode(after)
	if err != nil || (oldID == newID && oldMode == newMode) {
		return err
	}
	oldName, newName, sameMode := quote("a/"+name), quote("b/"+name), ""
	fmt.Fprintf(p.out, "diff --git %s %s\n", oldName, newName)
	switch {
	case before == nil:
		oldName = "/dev/null"
		fmt.Fprintf(p.out, "new file mode %s\n", newMode)
	case after == nil:
		newName = "/dev/null"
		fmt.Fprintf(p.out, "deleted file mode %s\n", oldMode)
	case oldMode != newMode:
		fmt.Fprintf(p.out, "old mode %s\nnew mode %s\n", oldMode, newMode)
	default:
		sameMode = " " + newMode
	}
	if oldID == newID {
		return nil
	}
	if _, err := fmt.Fprintf(p.out, "index %x..%x%s\n", oldID, newID, sameMode); err != nil {
		return err
	}
	if max(before.length(), after.length()) > maxText {
		return p.binary(before, after)
	}
	oldText, err := before.readAll()
	if err != nil {
		return err
	}
	newText, err := after.readAll()
	if err != nil {
		return err
	}
	if bytes.IndexByte(oldText, 0) >= 0 || bytes.IndexByte(newText, 0) >= 0 {
		return p.binary(before, after)
	}
	// Its first line is a header of its own.
	_, hunks, _ := bytes.Cut(lines.Diff(label(oldName), oldText, label(newName), newText), []byte("\n"))
	_, err = p.out.Write(hunks)
	return err
}

// label ends a name that has spaces with a tab, or a date might seem to follow it.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func (p patcher) blobID(n *Node) (id [sha1.Size]byte, err error) {
	if n == nil {
		return id, nil
	}
	hash := sha1.New()
	fmt.Fprintf(hash, "blob %d\x00", n.length())
	err = n.CopyTo(p.ctx, hash)
	return [sha1.Size]byte(hash.Sum(nil)), err
}

// CopyTo writes what [Node.Open] returns. A sparse file may be all but endless.
func (n *Node) CopyTo(ctx context.Context, w io.Writer) error {
	content, err := n.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	const stretch = 4 << 20
	for left := n.length(); left > 0 && err == nil; left -= stretch {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(w, content, min(left, stretch))
		}
	}
	return err
}

// quote spells a name as git does.
func quote(name string) string {
	var quoted strings.Builder
	for _, c := range []byte(name) {
		if i := strings.IndexByte("\a\b\t\n\v\f\r\"\\", c); i >= 0 {
			quoted.WriteString(`\` + `abtnvfr"\`[i:i+1])
		} else if c < ' ' || c > '~' {
			fmt.Fprintf(&quoted, `\%03o`, c)
		} else {
			quoted.WriteByte(c)
		}
	}
	if quoted.Len() == len(name) {
		return name
	}
	return `"` + quoted.String() + `"`
}
