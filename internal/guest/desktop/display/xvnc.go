package display

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/child"
)

const (
	cookieFile   = "Xauthority"
	cookieScheme = "MIT-MAGIC-COOKIE-1"
	rfbSocket    = "rfb"
)

func (s *Server) arguments() []string {
	access := []string{"-ac"}
	if s.config.SharedNetwork {
		access = []string{"-auth", s.path(cookieFile)}
	}
	return append([]string{
		s.name(), "-geometry", s.config.Size.String(), "-depth", "24", "-dpi", "96",
		"-displayfd", "3", // says when it is ready, and does without a lock file
		"-nolisten", "tcp", "-nolisten", "unix", // which leaves the abstract socket
		"-noreset",
		"-s", "0", "-extension", "MIT-SCREEN-SAVER", "-extension", "DPMS",
		"-extension", "GLX", // it would triple the server's memory

		"-rfbport", "-1", "-rfbunixpath", rfbSocket, "-desktop", "Fumehood",
		"-SecurityTypes", "None", "-UseBlacklist=0", // the daemon has checked the viewer
		"-AlwaysShared", "-DisconnectClients=0",
		"-SendPrimary=0", "-SetPrimary=0", // selecting text is not copying it
		"-MaxCutText", strconv.Itoa(int(api.MaxText)),
	}, access...)
}

// startXvnc returns when the server accepts clients.
func (s *Server) startXvnc(ctx context.Context, program string) error {
	if err := s.checkVacant(); err != nil {
		return err
	}
	ready, announce, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	cmd := exec.Command(program, s.arguments()...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = s.config.Folder, s.privateEnv(), []*os.File{announce}
	s.xvnc, err = child.Start(cmd)
	announce.Close()
	if err != nil {
		return api.Errorf(api.Unavailable, "the X server did not start: %v", err)
	}
	defer context.AfterFunc(ctx, s.xvnc.Stop)()
	// The line comes in two writes, and a failure of the second is fatal to the server.
	if _, err := bufio.NewReader(ready).ReadString('\n'); err == nil {
		return nil
	}
	<-s.Done()
	if err := ctx.Err(); err != nil {
		return err
	}
	return api.Errorf(api.Unavailable, "the X server did not start: %s", s.Cause())
}

// checkVacant comes first, since Xvnc's own complaint does not name the display.
func (s *Server) checkVacant() error {
	listener, err := net.Listen("unix", s.socket())
	if errors.Is(err, syscall.EADDRINUSE) {
		return api.Errorf(api.Conflict, "another X server has the display %s", s.name())
	} else if err != nil {
		return err
	}
	return listener.Close()
}

// writeCookie writes an authority file with one new cookie, good under any host
// name, since a fork changes that.
func (s *Server) writeCookie() error {
	const anyHost = 0xffff
	rand.Read(s.cookie[:])
	entry := binary.BigEndian.AppendUint16(nil, anyHost)
	for _, field := range []string{"", strconv.Itoa(s.config.Number), cookieScheme, string(s.cookie[:])} {
		entry = append(binary.BigEndian.AppendUint16(entry, uint16(len(field))), field...)
	}
	return os.WriteFile(s.path(cookieFile), entry, 0o600)
}
