package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

func (f *flow) openTLS(o opening) {
	f.overTLS = true
	f.note(func(e *api.NetworkEvent) { e.Protocol = string(openedTLS) })
	conn := tls.Server(f.client(o), &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			ca, err := f.gateway.openAuthority()
			if err != nil {
				return nil, err
			}
			if named, err := policy.ParseHost(o.serverName); err == nil {
				return ca.Certificate(named)
			}
			return ca.Certificate(f.to.Host)
		},
	})
	ctx, cancel := context.WithTimeout(f.ctx, helloPatience)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		f.fail("TLS with the sandbox: " + err.Error())
		// OpenSSL does not encrypt its alert, which then shows as a local error.
		if alert, ok := errors.AsType[*net.OpError](err); ok && (alert.Op == "remote error" || alert.Op == "local error") {
			f.block(f.to.String(), policy.Denial("opened-tls", "TLS to this host is opened, and the program does not trust the sandbox's CA; point it at %s", posted(rootsPost)))
		}
		return
	}
	f.http2 = conn.ConnectionState().NegotiatedProtocol == "h2"
	f.serveHTTP(conn)
}
