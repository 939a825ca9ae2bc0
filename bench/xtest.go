package main

import (
	"fmt"
	"net"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
	"github.com/jezek/xgb/xtest"
)

// clickMode is the argument with which this program is the peer of a click.
const clickMode = "click"

const clicksInATurn = 200

func clickPlace(turn int) int { return 100 + turn%2*50 }

// runClicks prints the median time of a move, a press, a release and a sync.
func runClicks() error {
	socket, err := net.Dial("unix", "@/tmp/.X11-unix/X0") // by itself, xgb looks only for a file
	if err != nil {
		return err
	}
	conn, err := xgb.NewConnNet(socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = xtest.Init(conn)
	root := xproto.Setup(conn).DefaultScreen(conn).Root
	var times samples
	for i := 0; i < clicksInATurn && err == nil; i++ {
		err = times.time(func() error {
			xtest.FakeInput(conn, xproto.MotionNotify, 0, 0, root, int16(clickPlace(i)), 100, 0)
			xtest.FakeInput(conn, xproto.ButtonPress, 1, 0, root, 0, 0, 0)
			xtest.FakeInput(conn, xproto.ButtonRelease, 1, 0, root, 0, 0, 0)
			_, err := xproto.GetInputFocus(conn).Reply()
			return err
		})
	}
	if err == nil {
		_, err = fmt.Print(times.median())
	}
	return err
}
