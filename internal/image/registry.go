package image

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/store"
)

const (
	downloadAttempts = 3
	reportInterval   = 100 * time.Millisecond
)

// A registry is the [shelf] of one repository, as one caller may read it. It
// asks for blobs by digest alone, and so never visits a URL that a manifest names.
type registry struct {
	repository name.Repository
	puller     *remote.Puller
	anonymous  bool
	store      *store.Store
	report     func(api.PullEvent)
}

func newRegistry(caller policy.Caller, repository name.Repository, transport http.RoundTripper, layers *store.Store, report func(api.PullEvent)) (*registry, error) {
	options := []remote.Option{
		remote.WithTransport(transport),
		remote.WithUserAgent("fumehood"),
		remote.WithJobs(layersInFlight),
		remote.WithRetryStatusCodes(), // the transport backs off
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}),
	}
	if caller.Admin {
		options = append(options, remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	puller, err := remote.NewPuller(options...)
	return &registry{repository: repository, puller: puller, anonymous: !caller.Admin, store: layers, report: report}, err
}

// blueprint returns the image with the given tag or digest.
func (r *registry) blueprint(ctx context.Context, identifier string) (*blueprint, error) {
	var ref name.Reference = r.repository.Tag(identifier)
	if strings.Contains(identifier, ":") {
		ref = r.repository.Digest(identifier)
	}
	text, err := r.get(ctx, ref)
	if err != nil {
		return nil, err
	}
	b, err := readBlueprint(ctx, r, text)
	if err != nil {
		return nil, err
	}
	b.repository = r.repository.Name()
	return b, nil
}

func (r *registry) manifest(ctx context.Context, d v1.Descriptor) ([]byte, error) {
	return r.get(ctx, r.repository.Digest(d.Digest.String()))
}

func (r *registry) get(ctx context.Context, ref name.Reference) ([]byte, error) {
	found, err := r.puller.Get(ctx, ref)
	switch {
	case err != nil:
		return nil, r.explain(err)
	case len(found.Manifest) > int(maxDocument):
		return nil, api.Errorf(api.TooLarge, "the image's manifest is larger than %s", maxDocument)
	case strings.Contains(ref.Identifier(), ":") && digestOf(found.Manifest).String() != ref.Identifier():
		// The library takes the registry's word for a manifest served as schema 1.
		return nil, api.Errorf(api.Invalid, "the manifest does not have the digest %s", ref.Identifier())
	}
	return found.Manifest, nil
}

func (r *registry) config(ctx context.Context, d v1.Descriptor) ([]byte, error) {
	body, err := r.open(ctx, d.Digest)
	if err != nil {
		return nil, r.explain(err)
	}
	defer body.Close()
	text, err := readDocument(body, "the image's configuration")
	return text, r.explain(err)
}

func (r *registry) layer(d v1.Descriptor) blob {
	return blob{
		name: "layer " + d.Digest.String(),
		open: func(ctx context.Context) (io.ReadCloser, error) { return r.download(ctx, d) },
		skip: func() { r.report(api.PullEvent{Layer: d.Digest.String(), Done: d.Size, Total: d.Size}) },
	}
}

// open returns a blob that fails at its end unless it has the digest.
func (r *registry) open(ctx context.Context, digest v1.Hash) (io.ReadCloser, error) {
	layer, err := r.puller.Layer(ctx, r.repository.Digest(digest.String()))
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

// download saves a blob, starting over if the transfer breaks off.
func (r *registry) download(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	if d.Size > int64(store.MaxBytes) {
		return nil, api.Errorf(api.TooLarge, "it is larger than %s", store.MaxBytes)
	}
	for attempt := 1; ; attempt++ {
		body, err := r.open(ctx, d.Digest)
		if err != nil {
			return nil, r.explain(err)
		}
		file, err := r.store.Spool(func(w io.Writer) error { return r.transfer(w, body, d) })
		body.Close()
		if err == nil {
			return file, nil
		}
		if err = r.explain(err); !errors.Is(err, api.Unavailable) || attempt == downloadAttempts {
			return nil, err
		}
	}
}

// transfer copies a blob of the size that the manifest gave, and reports on it.
func (r *registry) transfer(to io.Writer, from io.Reader, d v1.Descriptor) error {
	event := api.PullEvent{Layer: d.Digest.String(), Total: d.Size}
	buffer := make([]byte, 128<<10)
	var reported time.Time
	for {
		if time.Since(reported) >= reportInterval {
			r.report(event)
			reported = time.Now()
		}
		n, err := from.Read(buffer)
		if _, err := to.Write(buffer[:n]); err != nil {
			return err
		}
		event.Done += int64(n)
		switch {
		case event.Done > d.Size:
			return api.Errorf(api.Invalid, "it is larger than the %d bytes that the manifest gives", d.Size)
		case errors.Is(err, io.EOF):
			r.report(event)
			return nil
		case err != nil:
			return err
		}
	}
}
