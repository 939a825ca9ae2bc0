package kernel

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// WriteInitrd makes a machine's first root, of the kernel's modules, in the order
// of their names in a folder, and of programs, by their paths in it.
func (k *Kernel) WriteInitrd(file, moduleFolder string, programs map[string]string) error {
	sources := maps.Clone(programs)
	for i, name := range k.Modules {
		sources[fmt.Sprintf("%s/%02d-%s", moduleFolder, i, name)] = filepath.Join(k.dir, name)
	}
	var archive cpio
	archive.add(moduleFolder, unix.S_IFDIR, nil)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		content, err := os.ReadFile(sources[name])
		if err != nil {
			return err
		}
		archive.add(name, unix.S_IFREG, content)
	}
	archive.add("TRAILER!!!", 0, nil)
	if err := writeSynced(file+".new", archive.Bytes()); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// cpio is an archive in the "newc" format.
type cpio struct{ bytes.Buffer }

func (c *cpio) add(name string, kind int, content []byte) {
	name = strings.TrimPrefix(name, "/") + "\x00"
	c.WriteString("070701")
	// Inode, mode, owner, group, links, time, size, two devices, the name's size and a checksum.
	for _, field := range []int{0, kind | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0} {
		fmt.Fprintf(c, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name), content} {
		c.Write(part)
		c.Write(make([]byte, -c.Len()&3))
	}
}
