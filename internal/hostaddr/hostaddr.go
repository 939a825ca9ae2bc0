// Package hostaddr lists this machine's addresses, and dials under the address guard.
package hostaddr

import (
	"net"
	"net/netip"
	"sync"
	"time"
)

// freshFor spares each connection a walk of every interface.
const freshFor = time.Second

var last struct {
	sync.Mutex
	addresses []netip.Addr
	readAt    time.Time
}

// Own returns the addresses of every interface. The caller must not change them.
func Own() ([]netip.Addr, error) {
	last.Lock()
	defer last.Unlock()
	if time.Since(last.readAt) < freshFor {
		return last.addresses, nil
	}
	assigned, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	last.addresses, last.readAt = nil, time.Now()
	for _, a := range assigned {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil {
			last.addresses = append(last.addresses, prefix.Addr())
		}
	}
	return last.addresses, nil
}
