package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/store"
)

func (b *Builder) volumes(spec *driver.Spec) []string {
	volumes := []string{driver.RootVolume}
	if spec.UsrMask != "" && b.WritableUsr {
		volumes = append(volumes, driver.UsrVolume)
	}
	for i, mount := range spec.Mounts {
		if mount.Mode == api.CopyOnWrite {
			volumes = append(volumes, driver.CowVolume(i))
		}
	}
	return volumes
}

// prepareVolumes checks the spec's bases, and makes the folders that are new.
func (b *Builder) prepareVolumes(spec *driver.Spec, writes string) error {
	volumes := b.volumes(spec)
	for volume, bases := range spec.Bases {
		switch {
		case len(bases) == 0 || slices.Contains(volumes, volume):
		case volume == driver.UsrVolume:
			return api.Errorf(api.Unsupported, "the snapshot has changes to /usr, and this sandbox has no %s", driver.GateWritableUsr).
				WithHint("use it where the daemon runs as root; 'fumehood doctor' says more")
		default:
			return api.Errorf(api.Invalid, "the sandbox has no volume %q", volume)
		}
	}
	for i, mount := range spec.Mounts {
		if mount.Mode == api.CopyOnWrite && len(spec.Bases[driver.CowVolume(i)]) == 0 {
			return api.Errorf(api.Invalid, "the cow mount at %s has no captured source", mount.Target)
		}
	}
	for _, volume := range volumes {
		if err := b.prepareVolume(writes+"/"+volume, spec.Bases[volume]); err != nil {
			return err
		}
	}
	return nil
}

func (b *Builder) prepareVolume(dir string, bases []string) error {
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		// A volatile overlay leaves this behind to refuse the next mount.
		err = os.RemoveAll(dir + "/work/work/incompat")
		if _, statErr := os.Lstat(dir + "/work"); err != nil || statErr == nil {
			return err
		}
	} else if err != nil {
		return err
	}
	if err := b.makeUpper(dir+"/upper", bases); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Mkdir(dir+"/work", 0o700)
}

// makeUpper makes the folder that gives a volume's top its mode and owner.
func (b *Builder) makeUpper(upper string, bases []string) error {
	if err := os.Mkdir(upper, 0o755); err != nil {
		return err
	}
	if len(bases) > 0 {
		var top unix.Stat_t
		if err := unix.Stat(bases[len(bases)-1], &top); err != nil {
			return errors.Join(&fs.PathError{Op: "stat", Path: bases[len(bases)-1], Err: err}, os.Remove(upper))
		}
		return errors.Join(os.Chown(upper, int(top.Uid), int(top.Gid)), unix.Chmod(upper, top.Mode&0o7777),
			unix.UtimesNano(upper, []unix.Timespec{top.Atim, top.Mtim}))
	}
	if b.IDs.Privilege == store.SubuidRange {
		return os.Chown(upper, b.IDs.UID, b.IDs.GID)
	}
	return nil
}
