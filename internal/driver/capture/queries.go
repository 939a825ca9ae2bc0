package capture

import (
	"bytes"
	"net/netip"

	"golang.org/x/sys/unix"
)

func (t *Tap) takeQuery(socket int, buffer []byte) error {
	control := make([]byte, unix.CmsgSpace(unix.SizeofSockaddrInet6))
	size, controlSize, flags, sender, err := unix.Recvmsg(socket, buffer, control, unix.MSG_DONTWAIT)
	if err != nil {
		return err
	}
	parts, _ := unix.ParseSocketControlMessage(control[:controlSize])
	if len(parts) == 0 || flags&unix.MSG_TRUNC != 0 {
		return nil
	}
	if destination, err := unix.ParseOrigDstAddr(&parts[0]); err == nil {
		to := fromSockaddr(destination)
		t.traffic.Query(bytes.Clone(buffer[:size]), fromSockaddr(sender), to, func(reply []byte) { t.reply(socket, reply, to.Addr(), sender) })
	}
	return nil
}

// reply comes from the address that was asked, since resolvers take no other.
func (t *Tap) reply(socket int, message []byte, from netip.Addr, to unix.Sockaddr) {
	source := unix.PktInfo6(&unix.Inet6Pktinfo{Addr: from.As16()})
	if from.Is4() {
		source = unix.PktInfo4(&unix.Inet4Pktinfo{Spec_dst: from.As4()})
	}
	t.replying.RLock()
	defer t.replying.RUnlock()
	if t.sockets != nil {
		_ = unix.Sendmsg(socket, message, source, to, unix.MSG_DONTWAIT) // a resolver asks again
	}
}
