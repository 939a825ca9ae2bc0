package capture

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Every sandbox gets the same requests, and its start waits for them. So they
// are plain bytes, sent in one call and answered only if they fail, where a
// library's connection would encode, send and acknowledge each.

// request encodes a netlink message: a fixed header of its kind, then attributes.
func request(kind, flags uint16, header any, attributes ...[]byte) []byte {
	body := slices.Concat(native(header), slices.Concat(attributes...))
	return append(native(unix.NlMsghdr{Len: uint32(unix.NLMSG_HDRLEN + len(body)), Type: kind, Flags: unix.NLM_F_REQUEST | flags}), body...)
}

func attribute(kind uint16, parts ...[]byte) []byte {
	value := slices.Concat(parts...)
	header := native(unix.NlAttr{Len: uint16(unix.NLA_HDRLEN + len(value)), Type: kind})
	return slices.Concat(header, value, make([]byte, aligned(len(value))-len(value)))
}

func nested(kind uint16, attributes ...[]byte) []byte {
	return attribute(unix.NLA_F_NESTED|kind, attributes...)
}

func aligned(size int) int { return (size + unix.NLA_ALIGNTO - 1) &^ (unix.NLA_ALIGNTO - 1) }

func text(value string) []byte   { return append([]byte(value), 0) }
func native(value any) []byte    { return must(binary.Append(nil, binary.NativeEndian, value)) }
func bigEndian(value any) []byte { return must(binary.Append(nil, binary.BigEndian, value)) }

// must is for encoding this package's own constants.
func must(encoded []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return encoded
}

// tell sends requests, and returns the first failure. The kernel has carried
// them out by the time that the call returns.
func tell(socket int, requests ...[]byte) error {
	if err := unix.Sendto(socket, slices.Concat(requests...), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return os.NewSyscallError("sendto", err)
	}
	var failure error
	for {
		var reply [unix.NLMSG_HDRLEN + 4]byte // what follows the code repeats the request
		_, _, err := unix.Recvfrom(socket, reply[:], unix.MSG_DONTWAIT)
		if errors.Is(err, unix.EAGAIN) {
			return failure
		}
		if err != nil {
			return os.NewSyscallError("recvfrom", err)
		}
		code := int32(binary.NativeEndian.Uint32(reply[unix.NLMSG_HDRLEN:]))
		if binary.NativeEndian.Uint16(reply[4:]) == unix.NLMSG_ERROR && code != 0 && failure == nil {
			failure = unix.Errno(-code)
		}
	}
}
