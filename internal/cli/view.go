package cli

import (
	"context"
	"crypto/des" // VNC's password scheme, which every viewer speaks
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
)

const (
	rfbVersion       = "RFB 003.008\n"
	rfbNoPassword    = 1
	rfbPassword      = 2
	rfbPasswordBytes = 8 // all that the scheme reads
	wrongPasswords   = 5
	// viewerPatience is time for a person to type the password.
	viewerPatience = 2 * time.Minute
)

var errWrongPassword = errors.New("wrong password")

func (d *desktopVerbs) viewVerb() *cobra.Command {
	var port int
	var viewOnly bool
	cmd := &cobra.Command{
		Use: "view", Short: "Serve the screen to one VNC viewer on this machine", Args: takes(0, 0),
		Long: `Listen on loopback, and print the address and a password. The password opens one
connection, and the command ends with that.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			box, err := d.box()
			if err != nil {
				return err
			}
			screen, err := box.Desktop().VNC(cmd.Context(), !viewOnly)
			if err != nil {
				return err
			}
			_ = screen.Close() // it shows only that there is one; by the time a viewer comes it could be gone
			viewer, err := d.admitViewer(cmd.Context(), port)
			if err != nil {
				return err
			}
			defer viewer.Close()
			if screen, err = box.Desktop().VNC(cmd.Context(), !viewOnly); err != nil {
				return err
			}
			defer screen.Close()
			return relayVNC(viewer, screen)
		},
	}
	cmd.Flags().Var(countLimit(&port), "port", "the port to listen on (default: any free one)")
	cmd.Flags().BoolVar(&viewOnly, "view-only", false, "ignore the viewer's keys, pointer and clipboard")
	return cmd
}

func listenOnLoopback(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp4", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, api.Errorf(api.Conflict, "%v", err).WithHint("choose another --port")
	}
	return listener, nil
}

// admitViewer returns the first connection that knows the password, ready for its ClientInit.
func (d *desktopVerbs) admitViewer(ctx context.Context, port int) (net.Conn, error) {
	listener, err := listenOnLoopback(port)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	address, password := listener.Addr().(*net.TCPAddr), rand.Text()[:rfbPasswordBytes]
	err = d.print(map[string]string{"address": address.String(), "password": password}, func() error {
		return d.printLines([]string{"address:  " + address.String(), "password: " + password, fmt.Sprintf("such as:  vncviewer 127.0.0.1::%d", address.Port)})
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				select {
				case attempts <- attempt{conn, challenge(conn, password)}:
				case <-ctx.Done():
					_ = conn.Close()
				}
			}()
		}
	}()
	for wrong := 0; wrong < wrongPasswords; {
		next := <-attempts
		if next.err == nil {
			return next.conn, nil
		}
		if _ = next.conn.Close(); errors.Is(next.err, errWrongPassword) {
			wrong++
		}
	}
	return nil, api.Errorf(api.Unauthorized, "%d viewers gave a wrong password", wrongPasswords).WithHint("run it again for a new one")
}

// challenge is a server's side of RFB 3.3, 3.7 and 3.8, up to the security result.
func challenge(viewer net.Conn, password string) error {
	_ = viewer.SetDeadline(time.Now().Add(viewerPatience)) // it fails on a closed connection, as does what follows
	version, err := exchange(viewer, []byte(rfbVersion), len(rfbVersion))
	if err != nil {
		return err
	}
	question := []byte(rand.Text()[:16])
	offer := binary.BigEndian.AppendUint32(nil, rfbPassword)
	if minor := string(version[8:11]); minor >= "007" {
		offer = nil
		if choice, err := exchange(viewer, []byte{1, rfbPassword}, 1); err != nil || choice[0] != rfbPassword {
			return errors.New("the viewer takes no password")
		}
	}
	answer, err := exchange(viewer, append(offer, question...), len(question))
	if err != nil {
		return err
	}
	if subtle.ConstantTimeCompare(answer, scramble(question, password)) != 1 {
		refusal := binary.BigEndian.AppendUint32([]byte{0, 0, 0, 1}, uint32(len(errWrongPassword.Error())))
		_, _ = viewer.Write(append(refusal, errWrongPassword.Error()...))
		return errWrongPassword
	}
	_, err = viewer.Write(make([]byte, 4))
	return errors.Join(err, viewer.SetDeadline(time.Time{}))
}

func scramble(question []byte, password string) []byte {
	key := make([]byte, rfbPasswordBytes)
	for i := range key {
		key[i] = bits.Reverse8(password[i])
	}
	cipher, _ := des.NewCipher(key) // it fails only for a key of another length
	answer := make([]byte, len(question))
	for i := 0; i < len(question); i += des.BlockSize {
		cipher.Encrypt(answer[i:], question[i:])
	}
	return answer
}

func exchange(conn net.Conn, say []byte, hear int) ([]byte, error) {
	if len(say) > 0 {
		if _, err := conn.Write(say); err != nil {
			return nil, err
		}
	}
	heard := make([]byte, hear)
	_, err := io.ReadFull(conn, heard)
	return heard, err
}

// relayVNC brings the screen as far as the viewer has come, and joins the two.
func relayVNC(viewer, screen net.Conn) error {
	for _, step := range []struct {
		say  string
		hear int
	}{{"", len(rfbVersion)}, {rfbVersion, 2}, {string(rune(rfbNoPassword)), 4}} {
		if _, err := exchange(screen, []byte(step.say), step.hear); err != nil {
			return api.Errorf(api.Unavailable, "greet the sandbox's VNC server: %v", err)
		}
	}
	ended := make(chan struct{}, 2)
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // hanging up is how it ends, whoever does
		ended <- struct{}{}
	}
	go pass(screen, viewer)
	go pass(viewer, screen)
	<-ended
	return nil
}
