package api

// The built-in images, which are built on first use.
const (
	BaseImage    = "base"
	PythonImage  = "python"
	DesktopImage = "desktop"
)

// IsBuiltinImage reports whether ref names a built-in image. With a tag it does not.
func IsBuiltinImage(ref string) bool {
	return ref == BaseImage || ref == PythonImage || ref == DesktopImage
}

// Limits of a build.
const (
	MaxDockerfile   = 1 * MiB
	MaxInstructions = 1000
	MaxBuildRefs    = 16
)

// Build asks for an image from a Dockerfile.
type Build struct {
	Dockerfile string            `json:"dockerfile" doc:"Its text."`
	Refs       []string          `json:"refs" doc:"The image's names; at least one."`
	Target     string            `json:"target,omitempty" doc:"The stage to build; by default the last."`
	Args       map[string]string `json:"args,omitempty" doc:"Values for its ARGs."`
	NoCache    bool              `json:"no_cache,omitempty" doc:"Do every step again."`

	// The rest is for the sandbox of each RUN.
	Tier Tier `json:"tier,omitempty"`
	Risk Risk `json:"risk,omitzero"`
	Limits
	Timeout Duration    `json:"timeout,omitempty" doc:"Of each RUN."`
	Network NetworkMode `json:"network,omitempty"`
	NetworkRules
}

// BuildEvent is one line of a build, with one field set. The last has Image or Error.
type BuildEvent struct {
	Step    *BuildStep `json:"step,omitempty" doc:"It begins, and what follows belongs to it."`
	Output  []byte     `json:"output,omitempty" doc:"Of a RUN: stdout and stderr together."`
	Denials []Denial   `json:"denials,omitempty" doc:"Of a RUN that has ended."`
	Note    string     `json:"note,omitempty"`
	Image   *Image     `json:"image,omitempty" doc:"Under its first name."`
	Error   *Error     `json:"error,omitempty"`
}

// BuildStep is one instruction of a Dockerfile.
type BuildStep struct {
	Number int    `json:"number" doc:"From 1."`
	Total  int    `json:"total" doc:"Stages that the target does not need are left out."`
	Line   int    `json:"line"`
	Text   string `json:"text"`
	Cached bool   `json:"cached,omitempty" doc:"Its layer comes from an earlier build."`
	Of     string `json:"of,omitempty" doc:"The built-in image that it belongs to, if one has to be built."`
}
