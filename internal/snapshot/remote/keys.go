package remote

import (
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/chacha20poly1305"
)

const (
	// sealSize is the most that sealing adds.
	sealSize = chacha20poly1305.NonceSizeX + chacha20poly1305.Overhead
	saltSize = 16
)

// cost is what argon2id spends on a passphrase.
type cost struct {
	Passes    uint32 `json:"passes"`
	MemoryKiB uint32 `json:"memory_kib"`
	Lanes     uint8  `json:"lanes"`
}

var (
	newCost = cost{Passes: 3, MemoryKiB: 64 << 10, Lanes: 4}
	maxCost = cost{Passes: 10, MemoryKiB: 256 << 10, Lanes: 16}

	// deriving keeps many calls from taking that memory at once.
	deriving = make(chan struct{}, 1)

	errAltered = errors.New("it is not as it was stored")
)

type encryption struct {
	cost
	Salt  []byte `json:"salt"`
	Check []byte `json:"check"` // nothing, sealed, which tells a wrong passphrase from damage
}

func newEncryption(ctx context.Context, passphrase string) (*encryption, error) {
	e := &encryption{cost: newCost, Salt: random(saltSize)}
	k, err := e.derive(ctx, passphrase)
	if err != nil {
		return nil, err
	}
	e.Check = k.seal(nil, nil, []byte(settingsKey))
	return e, nil
}

func (e *encryption) check() error {
	if e.Passes < 1 || e.Passes > maxCost.Passes || e.MemoryKiB > maxCost.MemoryKiB || e.Lanes < 1 || e.Lanes > maxCost.Lanes {
		return fmt.Errorf("the key's cost is out of bounds: %+v", e.cost)
	}
	if len(e.Salt) != saltSize || len(e.Check) != sealSize {
		return errAltered
	}
	return nil
}

func (e *encryption) derive(ctx context.Context, passphrase string) (*keys, error) {
	select {
	case deriving <- struct{}{}:
		defer func() { <-deriving }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	const size = chacha20poly1305.KeySize
	key := argon2.IDKey([]byte(passphrase), e.Salt, e.Passes, e.MemoryKiB, e.Lanes, 2*size)
	aead, err := chacha20poly1305.NewX(key[:size])
	return &keys{aead: aead, naming: key[size:]}, err
}

// keys encrypt a remote. Nil ones leave it plain.
type keys struct {
	aead   cipher.AEAD
	naming []byte
}

// seal appends data to into. It opens only with the same label, so one thing
// cannot stand in for another.
func (k *keys) seal(into, data, label []byte) []byte {
	if k == nil {
		return append(into, data...)
	}
	nonce := random(k.aead.NonceSize())
	return k.aead.Seal(append(into, nonce...), nonce, data, label)
}

func (k *keys) open(sealed, label []byte) ([]byte, error) {
	if k == nil {
		return sealed, nil
	}
	if size := k.aead.NonceSize(); len(sealed) >= size {
		if data, err := k.aead.Open(nil, sealed[:size], sealed[size:], label); err == nil {
			return data, nil
		}
	}
	return nil, errAltered
}

// sealFile is for what has no id to be checked against. A plain one ends in a checksum.
func (k *keys) sealFile(data []byte, key string) []byte {
	if k != nil {
		return k.seal(nil, data, []byte(key))
	}
	sum := sha256.Sum256(data)
	return append(bytes.Clone(data), sum[:]...)
}

func (k *keys) openFile(sealed []byte, key string) ([]byte, error) {
	if k != nil {
		return k.open(sealed, []byte(key))
	}
	if end := len(sealed) - sha256.Size; end >= 0 && sha256.Sum256(sealed[:end]) == [sha256.Size]byte(sealed[end:]) {
		return sealed[:end], nil
	}
	return nil, errAltered
}

// manifestKey is where the manifest of a name lies.
func (k *keys) manifestKey(name string) string {
	if k == nil {
		return manifests + name
	}
	mac := hmac.New(sha256.New, k.naming)
	mac.Write([]byte(name))
	return manifests + hex.EncodeToString(mac.Sum(nil))
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return data
}
