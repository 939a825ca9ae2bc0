package api

// MaxModule bounds a WebAssembly module.
const MaxModule = 64 * MiB

// Module is a WebAssembly module that the daemon has compiled.
type Module struct {
	Digest string `json:"digest" doc:"'sha256:' and the file's hash in hex, for a command's module."`
}
