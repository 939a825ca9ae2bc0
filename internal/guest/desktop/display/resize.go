package display

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"time"

	"github.com/fumehood/fumehood/api"
)

const resizeLimit = 10 * time.Second

// Resize returns when the screen has the size and the windows are fitted to it.
//
// It asks as a viewer would. Xvnc then makes the mode, the output and the screen
// agree in one step, where RandR would take several, each of which programs see.
func (s *Server) Resize(ctx context.Context, size api.Resolution) error {
	if err := checkSize(size); err != nil {
		return err
	}
	s.resizing.Lock()
	defer s.resizing.Unlock()
	viewer, err := s.VNC(ctx, true)
	if err != nil {
		return err
	}
	defer viewer.Close()
	if _, err := viewer.Write(resizeSession(size)); err != nil {
		return fmt.Errorf("ask for a screen of %s: %w", size, err)
	}
	want := image.Pt(size.Width, size.Height)
	err = s.root.await(ctx, time.After(resizeLimit), func(state rootState) bool { return state.size == want })
	if errors.Is(err, errNotYet) {
		return api.Errorf(api.TimedOut, "the screen did not become %s", size).WithHint("the sandbox may lack the memory for it")
	} else if err != nil {
		return err
	}
	return s.AwaitManager(ctx)
}

// resizeSession is all that a viewer says to set the size. It depends on no reply.
func resizeSession(size api.Resolution) []byte {
	const shared, screens = 1, 1
	var extendedDesktopSize int32 = -308
	dimensions := binary.BigEndian.AppendUint32(nil, uint32(size.Width<<16|size.Height))

	session := append([]byte("RFB 003.008\n"), securityNone, shared)
	session = append(session, setEncodings, 0, 0, 1)
	session = binary.BigEndian.AppendUint32(session, uint32(extendedDesktopSize))
	session = append(append(session, setDesktopSize, 0), dimensions...)
	session = append(session, screens, 0)
	session = append(session, make([]byte, 8)...)             // the screen's id and place
	return append(append(session, dimensions...), 0, 0, 0, 0) // its size and flags
}

func checkSize(size api.Resolution) error {
	if min(size.Width, size.Height) < api.MinScreenSide || max(size.Width, size.Height) > api.MaxScreenSide {
		return api.Errorf(api.Invalid, "a screen cannot be %s", size).
			WithHint("each side takes %d to %d pixels", api.MinScreenSide, api.MaxScreenSide)
	}
	return nil
}
