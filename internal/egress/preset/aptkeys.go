package preset

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	armorBegin = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	armorEnd   = "-----END PGP PUBLIC KEY BLOCK-----"
	armorWidth = 64
)

// aptKeys copies the public keys that sign sources, since the host image has
// nothing of /etc/apt.
type aptKeys struct {
	trusted []string          // the keyrings for a source that names none
	files   map[string]string // for the sandbox
}

func newAptKeys(ctx context.Context, c client) (*aptKeys, error) {
	answer, err := c.ask(ctx, "apt-config", "shell", "F", "Dir::Etc::trusted/f", "D", "Dir::Etc::trustedparts/d")
	keys := &aptKeys{files: map[string]string{}}
	for line := range strings.Lines(string(answer)) {
		name, quoted, _ := strings.Cut(line, "=")
		path := strings.Trim(quoted, "'\n")
		if name == "F" {
			keys.trusted = append(keys.trusted, path)
			continue
		}
		entries, _ := os.ReadDir(path) // there may be none
		for _, entry := range entries {
			if extension := filepath.Ext(entry.Name()); extension == ".gpg" || extension == ".asc" {
				keys.trusted = append(keys.trusted, filepath.Join(path, entry.Name()))
			}
		}
	}
	return keys, err
}

// lend returns what a source's Signed-By becomes inside. That is a key itself,
// or any keyrings and fingerprints.
func (k *aptKeys) lend(signedBy string) string {
	var packets []byte
	var keyrings, fingerprints []string
	if strings.Contains(signedBy, armorBegin) {
		packets = dearmor(signedBy)
	} else {
		for item := range strings.FieldsSeq(strings.ReplaceAll(signedBy, ",", " ")) {
			if filepath.IsAbs(item) {
				keyrings = append(keyrings, item)
			} else {
				fingerprints = append(fingerprints, item)
			}
		}
		if keyrings == nil {
			keyrings = k.trusted
		}
	}
	for _, path := range keyrings {
		packets = append(packets, readKeyring(path)...)
	}
	if len(packets) == 0 {
		return "" // inside, no key is trusted by default
	}
	sum := sha256.Sum256(packets)
	name := fmt.Sprintf("apt-%x.asc", sum[:6])
	k.files[name] = armor(packets)
	return strings.Join(append([]string{posted + name}, fingerprints...), ",")
}

// readKeyring returns nothing of a file that does not begin with a public key.
func readKeyring(path string) []byte {
	data, _ := os.ReadFile(path) // apt passes over what it cannot read, too
	// The tag of a public key's packet, in OpenPGP's old headers and its new one.
	if len(data) > 0 && slices.Contains([]byte{0x98, 0x99, 0x9a, 0xc6}, data[0]) {
		return data
	}
	return dearmor(string(data))
}

func dearmor(text string) (packets []byte) {
	for _, block := range strings.Split(text, armorBegin)[1:] {
		block, _, _ = strings.Cut(block, armorEnd)
		var encoded strings.Builder
		for line := range strings.Lines(block) {
			// Left out are headers, the checksum, and the dot of a stanza's empty line.
			if line = strings.TrimSpace(line); !strings.ContainsAny(line, ":.") && !strings.HasPrefix(line, "=") {
				encoded.WriteString(line)
			}
		}
		if decoded, err := base64.StdEncoding.DecodeString(encoded.String()); err == nil {
			packets = append(packets, decoded...)
		}
	}
	return packets
}

// armor makes text of keys, as the files of a preset must be.
func armor(packets []byte) string {
	var text strings.Builder
	text.WriteString(armorBegin + "\n\n")
	for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString(packets)), armorWidth) {
		text.Write(line)
		text.WriteByte('\n')
	}
	return text.String() + armorEnd + "\n"
}
