package authority

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"slices"
	"strconv"
	"sync"

	"software.sslmate.com/src/go-pkcs12"
)

// Bundles are where Linux systems keep their trusted roots.
var Bundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
}

// PEM is the authority's certificate. It begins a line whatever it follows.
func (a *Authority) PEM() []byte {
	return append([]byte{'\n'}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw})...)
}

// JavaTrustStore holds the authority's certificate and this machine's roots.
// Java takes one store, so it cannot add to the image's.
func (a *Authority) JavaTrustStore() ([]byte, error) {
	return pkcs12.Passwordless.EncodeTrustStoreEntries(append(slices.Clip(systemRoots()), pkcs12.TrustStoreEntry{Cert: a.root, FriendlyName: "fumehood"}), "")
}

var systemRoots = sync.OnceValue(func() (roots []pkcs12.TrustStoreEntry) {
	var text []byte
	for _, path := range Bundles {
		if text, _ = os.ReadFile(path); len(text) > 0 {
			break
		}
	}
	chosen, _ := os.ReadFile(os.Getenv("SSL_CERT_FILE")) // it is seldom set
	seen := map[string]bool{}
	for block, rest := pem.Decode(slices.Concat(text, []byte{'\n'}, chosen)); block != nil; block, rest = pem.Decode(rest) {
		if root, err := x509.ParseCertificate(block.Bytes); err == nil && !seen[string(root.Raw)] {
			seen[string(root.Raw)] = true
			roots = append(roots, pkcs12.TrustStoreEntry{Cert: root, FriendlyName: "root-" + strconv.Itoa(len(roots))})
		}
	}
	return roots
})
