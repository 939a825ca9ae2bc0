package image

import (
	"context"
	"encoding/json"
	"io"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/fumehood/fumehood/api"
)

const (
	maxLayers     = 125 // as in Docker
	maxIndexDepth = 4
)

// A blueprint is an image that is not unpacked yet.
type blueprint struct {
	digest v1.Hash // of its configuration
	config v1.Config
	layers []blob

	// repository is where a pulled image comes from, and empty for an import.
	repository string
}

// A blob is a layer's archive, which may be compressed.
type blob struct {
	name   string  // for messages
	diffID v1.Hash // digest of the uncompressed archive
	open   func(context.Context) (io.ReadCloser, error)
	skip   func() // if not nil, called when the layer is here and open is not needed
}

// newBlueprint checks a configuration, and pairs it with the layers' archives.
func newBlueprint(text []byte, layers []blob) (*blueprint, error) {
	var file struct {
		v1.Platform
		Config v1.Config `json:"config"`
		RootFS v1.RootFS `json:"rootfs"`
	}
	if err := decode(text, &file, "the image's configuration"); err != nil {
		return nil, err
	}
	switch {
	case !runsHere(&file.Platform):
		return nil, errPlatform(file.String())
	case len(layers) > maxLayers:
		return nil, api.Errorf(api.TooLarge, "the image has %d layers, and the limit is %d", len(layers), maxLayers).
			WithHint("flatten it, for example with: docker export")
	case len(layers) != len(file.RootFS.DiffIDs):
		return nil, api.Errorf(api.Invalid, "the image has %d layers, and its configuration lists %d", len(layers), len(file.RootFS.DiffIDs))
	}
	for i, diffID := range file.RootFS.DiffIDs {
		layers[i].diffID = diffID
	}
	return &blueprint{digest: digestOf(text), config: file.Config, layers: layers}, nil
}

// A manifest is an OCI or Docker manifest, or an index of them.
type manifest struct {
	SchemaVersion int             `json:"schemaVersion"`
	Manifests     []v1.Descriptor `json:"manifests"`
	Config        *v1.Descriptor  `json:"config"`
	Layers        []v1.Descriptor `json:"layers"`
}

// A shelf hands out verified content by digest: a registry, or an OCI archive.
type shelf interface {
	manifest(context.Context, v1.Descriptor) ([]byte, error)
	config(context.Context, v1.Descriptor) ([]byte, error)
	layer(v1.Descriptor) blob
}

// readBlueprint follows a manifest, through any indexes, to this machine's image.
func readBlueprint(ctx context.Context, from shelf, text []byte) (*blueprint, error) {
	for range maxIndexDepth {
		var m manifest
		if err := decode(text, &m, "the image's manifest"); err != nil {
			return nil, err
		}
		if m.SchemaVersion == 1 {
			return nil, api.Errorf(api.Unsupported, "the image has a manifest of the retired schema 1").WithHint("push it again with a current tool")
		}
		if m.Config != nil {
			return m.blueprint(ctx, from)
		}
		chosen, err := choosePlatform(m.Manifests)
		if err != nil {
			return nil, err
		}
		if text, err = from.manifest(ctx, chosen); err != nil {
			return nil, err
		}
	}
	return nil, api.Errorf(api.Invalid, "the image's indexes nest more than %d deep", maxIndexDepth-1)
}

func (m manifest) blueprint(ctx context.Context, from shelf) (*blueprint, error) {
	if kind := m.Config.MediaType; kind != "" && !kind.IsConfig() {
		return nil, api.Errorf(api.Unsupported, "it is not a container image, but %s", kind)
	}
	config, err := from.config(ctx, *m.Config)
	if err != nil {
		return nil, err
	}
	var layers []blob
	for _, layer := range m.Layers {
		layers = append(layers, from.layer(layer))
	}
	return newBlueprint(config, layers)
}

// choosePlatform prefers the plainest variant, which every such CPU can run.
func choosePlatform(choices []v1.Descriptor) (v1.Descriptor, error) {
	var fitting []v1.Descriptor
	var others []string
	for _, choice := range choices {
		if runsHere(choice.Platform) {
			fitting = append(fitting, choice)
		} else if choice.Platform.OS != "unknown" { // an attestation
			others = append(others, choice.Platform.String())
		}
	}
	switch {
	case len(fitting) > 0:
		return slices.MinFunc(fitting, func(a, b v1.Descriptor) int { return strings.Compare(rank(a), rank(b)) }), nil
	case len(others) > 0:
		return v1.Descriptor{}, errPlatform(strings.Join(others[:min(len(others), 16)], ", "))
	}
	return v1.Descriptor{}, api.Errorf(api.Invalid, "the manifest lists no image")
}

// rank sorts variants such as "", "v2" and "v3" before an entry with no platform.
func rank(d v1.Descriptor) string {
	if d.Platform == nil {
		return "~"
	}
	return d.Platform.Variant
}

// runsHere gives the benefit of the doubt to whatever is not stated.
func runsHere(p *v1.Platform) bool {
	return p == nil || ((p.OS == "" || p.OS == "linux") && (p.Architecture == "" || p.Architecture == runtime.GOARCH))
}

func errPlatform(offered string) error {
	return api.Errorf(api.Unsupported, "the image is for %s, and this machine is linux/%s", offered, runtime.GOARCH)
}

func decode(text []byte, into any, what string) error {
	if err := json.Unmarshal(text, into); err != nil {
		return api.Errorf(api.Invalid, "%s is corrupt: %v", what, err)
	}
	return nil
}
