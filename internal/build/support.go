package build

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/fumehood/fumehood/api"
)

// supportedFlags lists what is honoured, so that a flag which a newer parser
// learns is refused and not ignored. --link changes only how Docker caches.
var supportedFlags = []string{
	"--platform", "--network", "--from", "--chown", "--chmod", "--link",
	"--interval", "--timeout", "--start-period", "--start-interval", "--retries",
}

var flagHints = map[string]string{
	"--mount":   "leave out a cache mount, COPY what a bind mount shows, and pass a secret with --secret",
	"--exclude": "use .dockerignore",
}

// checkSupport refuses an instruction that a build could not carry out.
func checkSupport(command any, flags []string) error {
	for _, flag := range flags {
		if name, _, _ := strings.Cut(flag, "="); !slices.Contains(supportedFlags, name) {
			return api.Errorf(api.Unsupported, "%s is not supported", name).WithHint("%s", flagHints[name])
		}
	}
	switch c := command.(type) {
	case *instructions.OnbuildCommand:
		return api.Errorf(api.Unsupported, "ONBUILD is not supported").WithHint("put the instruction in the Dockerfile that builds on this image")
	case *instructions.RunCommand:
		if instructions.GetNetwork(c) == instructions.NetworkHost {
			return api.Errorf(api.Unsupported, "a Dockerfile cannot ask for the host's network").WithHint("build with --network host")
		}
	case *instructions.CopyCommand:
		return checkMode(c.Chmod)
	case *instructions.AddCommand:
		return cmp.Or(checkMode(c.Chmod), checkLocal(c.SourcePaths))
	}
	return nil
}

// checkMode leaves a mode with a variable for later.
func checkMode(text string) (err error) {
	if text != "" && !strings.Contains(text, "$") {
		_, err = parseMode(text)
	}
	return err
}

func parseMode(text string) (int64, error) {
	mode, err := strconv.ParseUint(text, 8, 12)
	if err != nil {
		return 0, api.Errorf(api.Unsupported, "--chmod takes an octal mode such as 755, not %.40q", text)
	}
	return int64(mode), nil
}

func checkLocal(sources []string) error {
	if slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, "://") || strings.HasPrefix(source, "git@") }) {
		return api.Errorf(api.Unsupported, "ADD of a URL is not supported").WithHint("fetch it in a RUN, and --allow its host")
	}
	return nil
}
