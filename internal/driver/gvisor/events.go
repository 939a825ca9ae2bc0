package gvisor

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// gVisor's "remote" trace sink sends one event a packet: a header, then a
// protocol buffer. These are the few of its numbers that matter here; its own
// package for them would bring all of gVisor into the build.
const (
	cloneEvent   = 2 // MESSAGE_SENTRY_CLONE
	syscallEvent = 6 // MESSAGE_SYSCALL_RAW

	contextField        = 1 // of both
	contextProcessField = 4
	cloneChildField     = 4
	syscallExitField    = 2
	exitErrnoField      = 2
	syscallNumberField  = 4
	syscallArgsField    = 5 // and the five after it
)

// handshake is the message Handshake{version: 1}.
var handshake = []byte{1 << 3, 1}

// event is a new process or thread, or the result of a traced call.
type event struct {
	kind    uint16
	process uint64
	child   uint64 // the same as process for a thread
	call    int
	args    [6]uint64
	errno   uint64
}

// parseEvent gives zeros for whatever is missing or malformed.
func parseEvent(packet []byte) event {
	if len(packet) < 4 {
		return event{}
	}
	headerSize := int(binary.NativeEndian.Uint16(packet))
	body := message(packet[min(headerSize, len(packet)):])
	e := event{kind: binary.NativeEndian.Uint16(packet[2:]), process: body.nested(contextField).number(contextProcessField)}
	switch e.kind {
	case cloneEvent:
		e.child = body.number(cloneChildField)
	case syscallEvent:
		e.call, e.errno = int(body.number(syscallNumberField)), body.nested(syscallExitField).number(exitErrnoField)
		for i := range e.args {
			e.args[i] = body.number(syscallArgsField + protowire.Number(i))
		}
	}
	return e
}

type message []byte

func (m message) number(field protowire.Number) uint64 {
	value, _ := protowire.ConsumeVarint(m.find(field, protowire.VarintType))
	return value
}

func (m message) nested(field protowire.Number) message {
	value, _ := protowire.ConsumeBytes(m.find(field, protowire.BytesType))
	return value
}

// find returns the message from the start of a field's value.
func (m message) find(want protowire.Number, wantType protowire.Type) []byte {
	for len(m) > 0 {
		field, kind, size := protowire.ConsumeField(m)
		if size < 0 {
			break
		}
		if field == want && kind == wantType {
			_, _, tagSize := protowire.ConsumeTag(m)
			return m[tagSize:]
		}
		m = m[size:]
	}
	return nil
}
