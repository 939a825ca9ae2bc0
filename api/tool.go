package api

// MaxToolEntries bounds a sandbox's tools, and each list of one.
const MaxToolEntries = 64

// Tool is a toolchain or a program of the daemon's machine, lent to a sandbox.
// The command line makes one of each --tool.
type Tool struct {
	Name   string            `json:"name"`
	Mounts []Mount           `json:"mounts,omitempty" doc:"Read-only. The folders above each are made, for the sandbox's user."`
	Links  map[string]string `json:"links,omitempty" doc:"Symbolic links to make: where each leads, by its absolute path."`
	Hide   []string          `json:"hide,omitempty" doc:"Patterns such as '*/pip.conf', from the top of each mount, of files to keep out of sight."`
	Path   []string          `json:"path,omitempty" doc:"Folders to put ahead of the image's PATH."`
	Env    map[string]string `json:"env,omitempty" doc:"The spec's own variables win over these."`
}
