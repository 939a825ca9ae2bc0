package image

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/klauspost/compress/gzip"

	"github.com/fumehood/fumehood/internal/policy"
)

// An OCI archive gives an image's whole name in one annotation, and its tag in the other.
const (
	nameAnnotation = "io.containerd.image.name"
	tagAnnotation  = "org.opencontainers.image.ref.name"
)

// Export writes an image as an OCI archive. Only unpacked layers are kept, so
// they are packed anew, and their digests are not those of a registry.
func (l *Library) Export(ctx context.Context, caller policy.Caller, ref string, to io.Writer) error {
	holder := passingHolder()
	defer l.Release(holder)
	stack, err := l.holdStack(caller, ref, holder)
	if err != nil {
		return err
	}
	e := &export{Library: l, archive: tar.NewWriter(to)}
	config := configFile(stack.Config)
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Layers: []v1.Descriptor{}}
	for _, id := range stack.Layers {
		layer, diffID, err := e.addLayer(ctx, id)
		if err != nil {
			return err
		}
		manifest.Layers, config.RootFS.DiffIDs = append(manifest.Layers, layer), append(config.RootFS.DiffIDs, diffID)
	}
	if manifest.Config, err = e.addDocument(types.OCIConfigJSON, config); err != nil {
		return err
	}
	image, err := e.addDocument(manifest.MediaType, manifest)
	if err != nil {
		return err
	}
	parsed, _ := parseName(caller, ref) // as it did above
	image.Platform, image.Annotations = config.Platform(), parsed.annotations()
	return e.finish(image)
}

// configFile lacks the layers. It has no time, so that the same image has the same digest.
func configFile(config v1.Config) v1.ConfigFile {
	return v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{}}}
}

func (n imageName) annotations() map[string]string {
	switch remote := n.remote.(type) {
	case name.Tag:
		return map[string]string{nameAnnotation: n.ref, tagAnnotation: remote.TagStr()}
	case name.Digest: // which the archive's image does not have
		return nil
	}
	return map[string]string{nameAnnotation: n.ref, tagAnnotation: name.DefaultTag}
}

type export struct {
	*Library
	archive *tar.Writer
	written []v1.Hash
}

// addLayer goes through a file, since an entry's header has its size and digest.
func (e *export) addLayer(ctx context.Context, id string) (layer v1.Descriptor, diffID v1.Hash, err error) {
	plain, packed := sha256.New(), sha256.New()
	file, err := e.store.Spool(func(file io.Writer) error {
		zipper := gzip.NewWriter(io.MultiWriter(file, packed))
		if err := e.store.Pack(ctx, id, io.MultiWriter(zipper, plain)); err != nil {
			return err
		}
		return zipper.Close()
	})
	if err != nil {
		return layer, diffID, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return layer, diffID, err
	}
	layer = v1.Descriptor{MediaType: types.OCILayer, Size: info.Size(), Digest: asDigest(packed.Sum(nil))}
	return layer, asDigest(plain.Sum(nil)), e.addBlob(layer, file)
}

func (e *export) addDocument(kind types.MediaType, document any) (v1.Descriptor, error) {
	text, err := json.Marshal(document)
	if err != nil {
		return v1.Descriptor{}, err
	}
	d := v1.Descriptor{MediaType: kind, Size: int64(len(text)), Digest: digestOf(text)}
	return d, e.addBlob(d, bytes.NewReader(text))
}

func (e *export) addBlob(d v1.Descriptor, content io.Reader) error {
	if slices.Contains(e.written, d.Digest) {
		return nil
	}
	e.written = append(e.written, d.Digest)
	return e.addFile(blobPath(d), d.Size, content)
}

func (e *export) addFile(name string, size int64, content io.Reader) error {
	if err := e.archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: size}); err != nil {
		return err
	}
	_, err := io.Copy(e.archive, content)
	return err
}

func (e *export) finish(image v1.Descriptor) error {
	index, err := json.Marshal(v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex, Manifests: []v1.Descriptor{image}})
	if err != nil {
		return err
	}
	if err := e.addFile("index.json", int64(len(index)), bytes.NewReader(index)); err != nil {
		return err
	}
	layout := []byte(`{"imageLayoutVersion":"1.0.0"}`)
	if err := e.addFile("oci-layout", int64(len(layout)), bytes.NewReader(layout)); err != nil {
		return err
	}
	return e.archive.Close()
}
