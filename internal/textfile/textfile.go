// Package textfile reads small files of settings, as editors and shells save them.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/fumehood/fumehood/api"
)

// Read returns a file's bytes, unless they would not fit in a request. Its
// errors leave the path for the caller to name.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(api.MaxRequest)+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if api.Size(len(data)) > api.MaxRequest {
		return nil, fmt.Errorf("it is larger than %v", api.MaxRequest)
	}
	return data, nil
}

// Decode returns UTF-8 in which every line ends with a line feed alone. An error
// names a line and never quotes it, since it may hold a secret.
func Decode(data []byte) (string, error) {
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(followMark(data))
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number)
		}
	}
	return text, nil
}

// followMark drops a byte order mark, and converts the UTF-16 that PowerShell writes.
func followMark(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data)%2 == 0 && bytes.HasPrefix(data, []byte{0xFF, 0xFE}):
		order = binary.LittleEndian
	case len(data)%2 == 0 && bytes.HasPrefix(data, []byte{0xFE, 0xFF}):
		order = binary.BigEndian
	default:
		return strings.TrimPrefix(string(data), "\uFEFF")
	}
	units := make([]uint16, 0, len(data)/2)
	for i := 2; i < len(data); i += 2 {
		units = append(units, order.Uint16(data[i:]))
	}
	return string(utf16.Decode(units))
}
