package image

import (
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// Host names the image made of this machine's programs.
const Host = "host"

const maxRef = 512

// A key is an image's place in the catalog.
type key struct {
	tenant string
	ref    string // spelled as Docker shows it, such as alpine:latest
}

// An imageName is a reference as one caller means it.
type imageName struct {
	key
	remote name.Reference // nil for Host and the built-in images
}

func checkCaller(caller policy.Caller) error {
	if !caller.Sees(caller.Tenant) {
		return api.Errorf(api.Forbidden, "images belong to a tenant, and the caller has none")
	}
	return nil
}

// parseName gives all the spellings of a reference the same key.
func parseName(caller policy.Caller, ref string) (imageName, error) {
	if err := checkCaller(caller); err != nil {
		return imageName{}, err
	}
	if ref == Host || api.IsBuiltinImage(ref) {
		return imageName{key: key{caller.Tenant, ref}}, nil
	}
	if len(ref) > maxRef {
		return imageName{}, api.Errorf(api.Invalid, "an image's name has at most %d bytes", maxRef)
	}
	remote, err := name.ParseReference(ref)
	if err != nil || !isPlainPath(remote.Context().RepositoryStr()) {
		return imageName{}, api.Errorf(api.Invalid, "%q is not the name of an image", ref).
			WithHint("write host, python:3.13 or REGISTRY/NAME:TAG, with the name in lower case")
	}
	short := remote.Name()
	if rest, ok := strings.CutPrefix(short, name.DefaultRegistry+"/"); ok {
		short = rest
		if rest, ok = strings.CutPrefix(rest, "library/"); ok && !strings.Contains(rest, "/") {
			short = rest
		}
		// Docker Hub's a.b/c is not registry a.b's c.
		if first, _, nested := strings.Cut(short, "/"); nested && (first == "localhost" || strings.Contains(first, ".")) {
			short = "docker.io/" + short
		}
	}
	return imageName{key{caller.Tenant, short}, remote}, nil
}

// isPlainPath refuses a repository such as ../x, which would leave the part
// of a mirror that the operator named.
func isPlainPath(repository string) bool {
	for part := range strings.SplitSeq(repository, "/") {
		if part == "" || part[0] == '.' {
			return false
		}
	}
	return true
}
