package capture

import (
	"cmp"
	"encoding/binary"
	"net"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/thread"
)

// MAC is the hardware address to which the gateway sends.
func MAC() net.HardwareAddr { return sandboxEnd.mac }

// Frames returns a socket that reads and writes the Ethernet frames of a [Framed]
// namespace. A TAP device would do, but a plain user may not be able to make one.
func Frames(namespace *os.File) (socket *os.File, err error) {
	err = thread.Throwaway(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("enter a network namespace", err)
		}
		fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return os.NewSyscallError("open a packet socket", err)
		}
		// What does not fit is lost. Only root may pass the host's limit.
		const room = 8 << 20
		if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, room) != nil {
			_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, room)
		}
		all := binary.NativeEndian.Uint16(bigEndian(uint16(unix.ETH_P_ALL)))
		if err := unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: int(sandboxEnd.index)}); err != nil {
			_ = unix.Close(fd)
			return os.NewSyscallError("bind", err)
		}
		socket = os.NewFile(uintptr(fd), "frames")
		return nil
	})
	return socket, err
}

// computeChecksums has the gateway send finished frames. A veth would leave their
// checksums and their splitting to a card. socket is any of the gateway's.
func computeChecksums(socket int) error {
	setting := struct{ command, value uint32 }{command: unix.ETHTOOL_STXCSUM}
	request := struct {
		name    [unix.IFNAMSIZ]byte
		setting unsafe.Pointer
		_       [16]byte
	}{setting: unsafe.Pointer(&setting)}
	copy(request.name[:], interfaceName)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(socket), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return os.NewSyscallError("turn off checksum offload", errno)
	}
	return nil
}

// JoinGateway runs in a virtual machine, and readies the card that has its [Frames].
func JoinGateway() error {
	routes, err := openRoutes()
	if err != nil {
		return err
	}
	defer unix.Close(routes)
	card, err := unix.NewIfreq(interfaceName)
	if err == nil {
		err = os.NewSyscallError("find the network card", unix.IoctlIfreq(routes, unix.SIOCGIFINDEX, card))
	}
	if err != nil {
		return err
	}
	own := sandboxEnd
	own.index = int32(card.Uint32())
	_ = tell(routes, own.keepQuiet()) // it fails with no IPv6
	return cmp.Or(tell(routes, raise(loopback), raise(own.index)), own.routeOut(routes))
}
