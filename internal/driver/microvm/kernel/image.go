package kernel

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"
)

// Places in the header of Linux's x86 boot protocol.
const (
	setupSectorsAt  = 0x1f1
	magicAt         = 0x202
	payloadOffsetAt = 0x248
	payloadLengthAt = 0x24c
)

func isBootImage(image []byte) bool {
	return len(image) > payloadLengthAt+4 && string(image[magicAt:][:4]) == "HdrS"
}

// uncompressed returns the kernel within a boot image, which spares each boot the
// unpacking. If that cannot be booted directly, it returns the image.
func uncompressed(image []byte) []byte {
	start := (int(image[setupSectorsAt])+1)*512 + int(binary.LittleEndian.Uint32(image[payloadOffsetAt:]))
	end := start + int(binary.LittleEndian.Uint32(image[payloadLengthAt:])) - 4 // its unpacked size comes last
	if start > end || end > len(image) {
		return image
	}
	kernel, err := decompress(image[start:end])
	if err != nil {
		return image
	}
	program, err := elf.NewFile(bytes.NewReader(kernel))
	if err != nil || program.Section(".notes") == nil {
		return image
	}
	const directEntry = "\x12\x00\x00\x00Xen\x00" // XEN_ELFNOTE_PHYS32_ENTRY, for PVH
	if notes, _ := program.Section(".notes").Data(); !bytes.Contains(notes, []byte(directEntry)) {
		return image
	}
	return kernel
}

func decompress(data []byte) ([]byte, error) {
	var plain io.Reader = bytes.NewReader(data)
	var err error
	switch string(data[:min(4, len(data))]) {
	case "\x02\x21\x4c\x18":
		plain = lz4.NewReader(plain)
	case "\xfd7zX":
		plain, err = xz.NewReader(plain)
	case "\x28\xb5\x2f\xfd":
		plain, err = zstd.NewReader(plain, zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		return nil, err
	}
	return readAtMost(plain)
}

// plainModule drops a module's signature too. Checking it would slow each boot,
// and the package has been checked as a whole.
func plainModule(file []byte) ([]byte, error) {
	module, err := decompress(file)
	signed, found := bytes.CutSuffix(module, []byte("~Module signature appended~\n"))
	const trailer = 12 // it ends with the signature's length
	if !found || len(signed) < trailer {
		return module, err
	}
	return signed[:max(0, len(signed)-trailer-int(binary.BigEndian.Uint32(signed[len(signed)-4:])))], nil
}
