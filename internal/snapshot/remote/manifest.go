package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

const (
	maxManifest  = 8 << 20
	maxManifests = 10_000 // in one listing
	maxText      = 512
	maxBase      = 128 // trees beneath one volume
)

// Manifest is a snapshot as a remote has it.
type Manifest struct {
	Name      string    `json:"name"`
	Step      int       `json:"step"`
	Tier      api.Tier  `json:"tier"`
	CreatedAt time.Time `json:"created_at"`
	Content
	Shares []share `json:"shares"`
}

// Content is what makes two snapshots the same. It names its image and no
// layers, which each daemon finds for itself.
type Content struct {
	Image    string                 `json:"image"`
	Digest   string                 `json:"digest,omitempty"`   // not of the host image
	Programs string                 `json:"programs,omitempty"` // only of the host image
	Base     map[string][]object.ID `json:"base,omitempty"`
	Upper    map[string]object.ID   `json:"upper,omitempty"`
	Copies   map[string]string      `json:"copies,omitempty"`
	Memory   object.ID              `json:"memory,omitzero"`
}

func (c *Content) equal(other *Content) bool {
	return c.Image == other.Image && c.Digest == other.Digest && c.Programs == other.Programs && c.Memory == other.Memory &&
		maps.EqualFunc(c.Base, other.Base, slices.Equal) && maps.Equal(c.Upper, other.Upper) && maps.Equal(c.Copies, other.Copies)
}

func (c *Content) trees() []object.ID {
	trees := append(slices.Collect(maps.Values(c.Upper)), c.Memory)
	for _, base := range c.Base {
		trees = append(trees, base...)
	}
	return trees
}

// Snapshot describes it, with no id.
func (m *Manifest) Snapshot() api.Snapshot {
	kind := api.FilesOnly
	if !m.Memory.IsZero() {
		kind = api.WithMemory
	}
	return api.Snapshot{Name: m.Name, Kind: kind, Step: m.Step, Image: m.Image, Tier: m.Tier, CreatedAt: m.CreatedAt}
}

func parseManifest(text []byte) (*Manifest, error) {
	m := new(Manifest)
	if err := json.Unmarshal(text, m); err != nil {
		return nil, err
	}
	return m, m.check()
}

func (m *Manifest) check() error {
	switch {
	case m.Step < 0 || !slices.Contains([]api.Tier{api.Native, api.GVisor, api.MicroVM}, m.Tier):
		return errors.New("it has no step or tier")
	case m.Image == "" || max(len(m.Image), len(m.Digest), len(m.Programs)) > maxText:
		return errors.New("it names no image")
	case slices.ContainsFunc(m.Shares, func(s share) bool { return !isPackID(s.Pack) || len(s.Objects) > maxObjects/8 }):
		return errors.New("it names what is no pack")
	}
	return cmp.Or(checkName(m.Name), m.checkVolumes())
}

func checkName(name string) error {
	if name == "" {
		return api.Errorf(api.Invalid, "the snapshot needs a name")
	}
	return policy.CheckSnapshotName(name)
}

func (c *Content) checkVolumes() error {
	var spec api.Spec
	for volume, target := range c.Copies {
		index, _ := strconv.Atoi(strings.TrimLeft(volume, "cow")) // what is no number does not match
		// A cow mount with no base would be taken for one whose source is yet to be read.
		if index < 0 || index >= 2*api.MaxMounts || volume != driver.CowVolume(index) || len(c.Base[volume]) == 0 {
			return fmt.Errorf("%.40q is no cow mount's volume", volume)
		}
		spec.Mounts = append(spec.Mounts, api.Mount{Source: "/", Target: target, Mode: api.CopyOnWrite})
	}
	for _, volume := range slices.AppendSeq(slices.Collect(maps.Keys(c.Base)), maps.Keys(c.Upper)) {
		_, isCopy := c.Copies[volume]
		if !isCopy && volume != driver.RootVolume && (volume != driver.UsrVolume || c.Image != api.HostImage) {
			return fmt.Errorf("%.40q is no volume", volume)
		}
		if base := c.Base[volume]; len(base) > maxBase || slices.ContainsFunc(base, object.ID.IsZero) {
			return fmt.Errorf("the base of %s has an empty tree, or more than %d", volume, maxBase)
		}
	}
	return policy.CheckSpec(policy.Operator, &spec)
}

// Find returns the manifest of a name.
func (r *Remote) Find(ctx context.Context, name string) (*Manifest, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	m, err := r.readManifest(ctx, r.keys.manifestKey(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, api.Errorf(api.NotFound, "%s has no snapshot %q", r.url, name).WithHint("'fumehood snapshots remote %s' lists them", r.url)
	}
	return m, err
}

func (r *Remote) readManifest(ctx context.Context, key string) (*Manifest, error) {
	text, err := r.readSealed(ctx, key, maxManifest)
	if err != nil {
		return nil, err
	}
	m, err := parseManifest(text)
	if err == nil && r.keys.manifestKey(m.Name) != key {
		err = fmt.Errorf("it is that of %q", m.Name)
	}
	if err != nil {
		return nil, r.damaged(key, err)
	}
	return m, nil
}

// List describes the snapshots there, oldest first. One whose manifest is damaged
// has only its file's name and a warning.
func (r *Remote) List(ctx context.Context) (list []api.Snapshot, err error) {
	files, err := r.sizes(ctx, manifests)
	if err != nil {
		return nil, err
	}
	if len(files) > maxManifests {
		return nil, api.Errorf(api.TooLarge, "%s has more than %d snapshots, which is too many to list", r.url, maxManifests)
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for name := range files {
		group.Go(func() error {
			m, err := r.readManifest(ctx, manifests+name)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				list = append(list, m.Snapshot())
			case errors.Is(err, api.Damaged):
				list = append(list, api.Snapshot{Name: name, Warnings: []string{err.Error()}})
			case !errors.Is(err, fs.ErrNotExist):
				return err
			}
			return nil
		})
	}
	err = group.Wait()
	slices.SortFunc(list, func(a, b api.Snapshot) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), strings.Compare(a.Name, b.Name))
	})
	return list, err
}
