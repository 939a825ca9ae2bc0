package diff

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
)

// binary writes all of a file's new bytes, then the old ones for "git apply -R".
func (p patcher) binary(before, after *Node) error {
	fmt.Fprintln(p.out, "GIT binary patch")
	for _, n := range [...]*Node{after, before} {
		fmt.Fprintf(p.out, "literal %d\n", n.length())
		encoded := &base85Lines{out: p.out}
		deflated := zlib.NewWriter(encoded)
		if err := n.CopyTo(p.ctx, deflated); err != nil {
			return err
		}
		if err := errors.Join(deflated.Close(), encoded.endLine(), p.out.WriteByte('\n')); err != nil {
			return err
		}
	}
	return nil
}

const (
	base85Digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	lineLengths  = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" // from 1
)

// base85Lines encodes bytes as git does, each line after a letter that counts them.
type base85Lines struct {
	out     *bufio.Writer
	pending [len(lineLengths)]byte
	size    int
}

func (b *base85Lines) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		taken := copy(b.pending[b.size:], rest)
		if b.size, rest = b.size+taken, rest[taken:]; b.size == len(b.pending) {
			if err := b.endLine(); err != nil {
				return 0, err
			}
		}
	}
	return len(data), nil
}

func (b *base85Lines) endLine() error {
	if b.size == 0 {
		return nil
	}
	clear(b.pending[b.size:])
	line := append(b.out.AvailableBuffer(), lineLengths[b.size-1])
	for at := 0; at < b.size; at += 4 {
		var digits [5]byte
		for i, group := 4, binary.BigEndian.Uint32(b.pending[at:]); i >= 0; i, group = i-1, group/85 {
			digits[i] = base85Digits[group%85]
		}
		line = append(line, digits[:]...)
	}
	b.size = 0
	_, err := b.out.Write(append(line, '\n'))
	return err
}
