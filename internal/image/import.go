package image

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

const maxImportedNames = 256

// An offer is one image in an archive.
type offer struct {
	refs []string // the names that the archive gives it
	read func() (*blueprint, error)
}

// Import adds the images in the output of "docker save", an OCI archive or a
// tarball of a root file system. With a ref it adds one image under that name;
// without, all under the names that the archive gives them.
func (l *Library) Import(ctx context.Context, caller policy.Caller, ref string, upload io.Reader) ([]api.Image, error) {
	err := checkCaller(caller)
	if ref != "" {
		_, err = importKey(caller, ref) // before a long upload
	}
	if err != nil {
		return nil, err
	}
	a, err := l.receive(ctx, upload)
	if err != nil {
		return nil, err
	}
	defer a.file.Close()
	offers, err := a.offers(ctx)
	if err != nil {
		return nil, err
	}
	if offers, err = choose(caller, offers, ref); err != nil {
		return nil, err
	}
	images, err := l.adopt(ctx, caller, offers)
	if err != nil {
		return nil, errors.Join(err, l.store.Sweep())
	}
	l.tidy()
	return images, nil
}

// adopt unpacks every offer before it names any, so a bad one stops them all.
func (l *Library) adopt(ctx context.Context, caller policy.Caller, offers []offer) ([]api.Image, error) {
	var keys []key
	var records []record
	for _, o := range offers {
		b, err := o.read()
		if err != nil {
			return nil, err
		}
		holder := passingHolder()
		defer l.release(holder)
		installed, err := l.install(ctx, caller.Tenant, b, holder)
		if err != nil {
			return nil, err
		}
		for _, ref := range o.refs {
			k, err := importKey(caller, ref)
			if err != nil {
				return nil, err
			}
			keys, records = append(keys, k), append(records, installed)
		}
	}
	var images []api.Image
	for i, k := range keys {
		named, err := l.remember(k, records[i])
		if err != nil {
			return nil, err
		}
		images = append(images, named.Image)
	}
	return images, nil
}

// importKey refuses the names that promise something an archive cannot.
func importKey(caller policy.Caller, ref string) (key, error) {
	parsed, err := parseName(caller, ref)
	if _, tagged := parsed.remote.(name.Tag); err == nil && !tagged && !api.IsBuiltinImage(ref) {
		err = api.Errorf(api.Invalid, "an imported or built image cannot be called %q", ref).WithHint("name it NAME or NAME:TAG, other than %s", Host)
	}
	return parsed.key, err
}

// choose returns the offers to import, each with the names that it gets.
func choose(caller policy.Caller, offers []offer, ref string) ([]offer, error) {
	var all []string
	for _, o := range offers {
		all = append(all, o.refs...)
	}
	switch {
	case len(offers) == 0:
		return nil, api.Errorf(api.Invalid, "the archive holds no image")
	case max(len(offers), len(all)) > maxImportedNames:
		return nil, api.Errorf(api.TooLarge, "the archive names more than %d images", maxImportedNames)
	case ref == "" && slices.ContainsFunc(offers, func(o offer) bool { return len(o.refs) == 0 }):
		return nil, api.Errorf(api.Invalid, "the archive does not name its image").WithHint("give it a name: fumehood image import FILE NAME")
	case ref == "":
		return offers, nil
	case len(offers) == 1:
		return []offer{{[]string{ref}, offers[0].read}}, nil
	}
	wanted, _ := importKey(caller, ref)
	for _, o := range offers {
		if slices.ContainsFunc(o.refs, func(r string) bool { k, _ := importKey(caller, r); return k == wanted }) {
			return []offer{{[]string{ref}, o.read}}, nil
		}
	}
	return nil, api.Errorf(api.Invalid, "the archive holds %d images, and none is called %s", len(offers), wanted.ref).
		WithHint("leave the name out to import them all, or give one of: %s", strings.Join(all, ", "))
}

// offers tells the kinds of archive apart. Docker now writes an OCI layout
// beside its manifest.json, but only the latter keeps to what was saved.
func (a *archive) offers(ctx context.Context) ([]offer, error) {
	switch {
	case !a.isRoot && a.has("manifest.json"):
		return a.dockerOffers()
	case !a.isRoot && a.has("oci-layout"):
		return a.ociOffers(ctx)
	}
	return []offer{{read: a.asRoot}}, nil
}

func (a *archive) dockerOffers() ([]offer, error) {
	var saved []struct {
		Config   string
		RepoTags []string
		Layers   []string
	}
	if err := a.decode("manifest.json", &saved); err != nil {
		return nil, err
	}
	var offers []offer
	for _, image := range saved {
		offers = append(offers, offer{image.RepoTags, func() (*blueprint, error) {
			config, err := a.read(image.Config)
			if err != nil {
				return nil, err
			}
			var layers []blob
			for _, layer := range image.Layers {
				layers = append(layers, a.blob(layer))
			}
			return newBlueprint(config, layers)
		}})
	}
	return offers, nil
}

func (a *archive) ociOffers(ctx context.Context) ([]offer, error) {
	var index manifest
	if err := a.decode("index.json", &index); err != nil {
		return nil, err
	}
	// Entries with the same name are one image's platforms.
	var labels []string
	platforms := map[string][]v1.Descriptor{}
	for _, d := range index.Manifests {
		label := ociLabel(d)
		if platforms[label] == nil {
			labels = append(labels, label)
		}
		platforms[label] = append(platforms[label], d)
	}
	var offers []offer
	for _, label := range labels {
		o := offer{read: func() (*blueprint, error) {
			chosen, err := choosePlatform(platforms[label])
			if err != nil {
				return nil, err
			}
			text, err := a.manifest(ctx, chosen)
			if err != nil {
				return nil, err
			}
			return readBlueprint(ctx, a, text)
		}}
		if strings.ContainsAny(label, ":/") || platforms[label][0].Annotations[nameAnnotation] != "" { // otherwise it is only a tag
			o.refs = []string{label}
		}
		offers = append(offers, o)
	}
	return offers, nil
}

func ociLabel(d v1.Descriptor) string {
	if full := d.Annotations[nameAnnotation]; full != "" {
		return full
	}
	return d.Annotations[tagAnnotation]
}

// asRoot takes the whole archive as an image's only layer.
func (a *archive) asRoot() (*blueprint, error) {
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{a.digest}},
	})
	if err != nil {
		return nil, err
	}
	return newBlueprint(config, []blob{{name: "root tarball", open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(a.file, 0, a.size)), nil
	}}})
}

func (a *archive) decode(name string, into any) error {
	text, err := a.read(name)
	if err != nil {
		return err
	}
	return decode(text, into, "the archive's "+name)
}
