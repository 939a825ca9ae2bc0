package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strconv"
	"time"
)

const mockName = "mock.test"

// mock is one server on loopback, with and without TLS. It answers /N with N bytes.
type mock struct {
	plain, secure *httptest.Server
}

// startMock writes the certificate that its clients must trust to a file.
func startMock(certificateFile string) (*mock, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{mockName}, NotBefore: time.Now(), NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(certificateFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o644); err != nil {
		return nil, err
	}
	handler := http.HandlerFunc(serveZeros)
	m := &mock{plain: httptest.NewServer(handler), secure: httptest.NewUnstartedServer(handler)}
	m.secure.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	m.secure.StartTLS()
	return m, nil
}

func (m *mock) close() {
	m.plain.Close()
	m.secure.Close()
}

// host is the name and port that serve a scheme.
func (m *mock) host(scheme string) string {
	server := map[string]*httptest.Server{"http": m.plain, "https": m.secure}[scheme]
	return net.JoinHostPort(mockName, strconv.Itoa(int(netip.MustParseAddrPort(server.Listener.Addr().String()).Port())))
}

var zeros = make([]byte, 1<<20)

func serveZeros(w http.ResponseWriter, r *http.Request) {
	left, err := strconv.Atoi(r.URL.Path[1:])
	w.Header().Set("Content-Length", r.URL.Path[1:])
	for left > 0 && err == nil {
		var written int
		written, err = w.Write(zeros[:min(left, len(zeros))])
		left -= written
	}
}
