package e2e

import (
	"crypto/des"
	"encoding/binary"
	"io"
	"math/bits"
	"net"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
)

// viewer is as much of a VNC viewer as it takes to see a pixel and press a key.
type viewer struct {
	net.Conn
	t *testing.T
}

const rfbGreeting = "RFB 003.008\n"

func sayAndHear(t *testing.T, conn net.Conn, say string, hear int) []byte {
	t.Helper()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	if say != "" {
		_, err := io.WriteString(conn, say)
		must(t, err)
	}
	heard := make([]byte, hear)
	_, err := io.ReadFull(conn, heard)
	must(t, err)
	return heard
}

func (b box) viewer(control bool) viewer {
	b.t.Helper()
	conn, err := b.Desktop().VNC(b.t.Context(), control)
	must(b.t, err)
	equal(b.t, string(sayAndHear(b.t, conn, "", len(rfbGreeting))), rfbGreeting)
	equal(b.t, sayAndHear(b.t, conn, rfbGreeting, 2), []byte{1, 1})
	equal(b.t, sayAndHear(b.t, conn, "\x01", 4), make([]byte, 4))
	return begin(b.t, conn)
}

// begin asks to be the only viewer, which must not be granted.
func begin(t *testing.T, conn net.Conn) viewer {
	t.Helper()
	t.Cleanup(func() { _ = conn.Close() })
	screen := sayAndHear(t, conn, "\x00", 24)
	sayAndHear(t, conn, "", int(binary.BigEndian.Uint32(screen[20:])))
	equal(t, screen[:4], []byte{1280 >> 8, 1280 & 255, 800 >> 8, 800 & 255})
	return viewer{conn, t}
}

// middle returns that pixel's blue, green and red. What was sent before has then been handled.
func (v viewer) middle() []byte {
	v.t.Helper()
	return sayAndHear(v.t, v, "\x03\x00\x02\x80\x01\x90\x00\x01\x00\x01", 20)[16:19]
}

func (v viewer) press(keysym string) {
	v.t.Helper()
	sayAndHear(v.t, v, "\x04\x01\x00\x00\x00\x00"+keysym+"\x04\x00\x00\x00\x00\x00"+keysym, 0)
	v.middle()
}

func (v viewer) ends() {
	v.t.Helper()
	must(v.t, v.SetDeadline(time.Now().Add(patience)))
	_, err := io.Copy(io.Discard, v)
	must(v.t, err)
}

// signIn returns nil if the password is refused.
func signIn(t *testing.T, address, password string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	sayAndHear(t, conn, "", len(rfbGreeting))
	equal(t, sayAndHear(t, conn, rfbGreeting, 2), []byte{1, 2})
	key, challenge := []byte(password), sayAndHear(t, conn, "\x02", 16)
	for i := range key {
		key[i] = bits.Reverse8(key[i])
	}
	cipher, err := des.NewCipher(key)
	must(t, err)
	cipher.Encrypt(challenge, challenge)
	cipher.Encrypt(challenge[8:], challenge[8:])
	if sayAndHear(t, conn, string(challenge), 4)[3] != 0 {
		must(t, conn.Close())
		return nil
	}
	return conn
}

func TestVNCShowsAndControls(t *testing.T) {
	withScreens(t, func(t *testing.T, fh cli) {
		b := fh.createDesktop()
		b.redTerminal()
		b.desktop("move 0 0")
		watcher, driver := b.viewer(false), b.viewer(true)
		equal(t, watcher.middle(), []byte{0, 0, 255})
		watcher.press("\x00w")
		driver.press("\x00d")

		view := b.start(b.onDesktop("view --json")...)
		view.await("}")
		door := decode[map[string]string](t, view.stdout.String())
		if signIn(t, door["address"], "mistaken") != nil {
			t.Fatal("a wrong password is taken")
		}
		person := begin(t, signIn(t, door["address"], door["password"]))
		person.press("\x00p")
		person.press("\xff\x0d")
		b.fileBecomes("typed", "dp\n")
		if again, err := net.Dial("tcp", door["address"]); err == nil {
			t.Error("a second viewer can come", again.Close())
		}
		must(t, person.Close())
		equal(t, view.wait().Code, 0)
		mentions(t, b.ok("timeline", b.id), string(api.ActionView), string(api.ActionControl))

		b.ok("stop", b.id)
		watcher.ends()
	})
}
