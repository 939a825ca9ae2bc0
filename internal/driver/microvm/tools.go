package microvm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/microvm/kernel"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/qemu"
)

// tools are what the keeper needs to start a machine.
type tools struct {
	Monitor, Kernel, Initrd string
	QEMU                    qemu.Installation
	Emulated                bool
	Boots                   string // the folder of the boots that these have saved
}

func (d *Driver) kernelDir() string { return filepath.Join(d.Dir, "kernel") }

// Setup prepares the kernel in a Debian package, or fetches one if there is none.
// Machines that run or were saved keep the kernel that they have.
func (d *Driver) Setup(ctx context.Context, deb io.Reader) (api.MicroVMSetup, error) {
	d.settingUp.Lock()
	defer d.settingUp.Unlock()
	work := filepath.Join(d.Dir, "setup")
	draft := filepath.Join(work, "kernel")
	defer os.RemoveAll(work)
	if err := cmp.Or(os.RemoveAll(work), os.MkdirAll(draft, 0o700)); err != nil {
		return api.MicroVMSetup{}, err
	}
	file, err := obtain(ctx, deb, work)
	if err == nil {
		err = kernel.Prepare(ctx, file, draft)
	}
	if err == nil {
		err = d.install(draft, filepath.Join(work, "old"))
	}
	if err != nil {
		return api.MicroVMSetup{}, err
	}
	prepared, err := kernel.Open(d.kernelDir())
	if err != nil {
		return api.MicroVMSetup{}, err
	}
	features, err := d.Probe(ctx)
	return api.MicroVMSetup{Kernel: prepared.Release, Emulated: d.Emulate, Problem: features.Problem}, err
}

func obtain(ctx context.Context, deb io.Reader, dir string) (string, error) {
	if deb == nil {
		return kernel.Fetch(ctx, dir)
	}
	file, err := os.Create(filepath.Join(dir, "kernel.deb"))
	if err != nil {
		return "", err
	}
	size, err := io.Copy(file, io.LimitReader(deb, int64(api.GiB)+1))
	if size > int64(api.GiB) {
		err = api.Errorf(api.TooLarge, "the package is past the limit of %s", api.GiB)
	}
	return file.Name(), errors.Join(err, file.Close())
}

func (d *Driver) install(draft, aside string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tools, d.kvmLack = nil, nil
	if err := os.Rename(d.kernelDir(), aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Rename(draft, d.kernelDir())
}

// equip does its work once. What it lacks it looks for again, but for KVM.
func (d *Driver) equip(ctx context.Context) (*tools, *api.Lack) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tools == nil {
		found, lack := d.gather(ctx)
		if lack != nil {
			return nil, lack
		}
		if d.tools = found; !d.Emulate {
			d.kvmLack = probeKVM(found)
		}
	}
	return d.tools, d.kvmLack
}

func (d *Driver) gather(ctx context.Context) (*tools, *api.Lack) {
	if runtime.GOARCH != "amd64" {
		return nil, &api.Lack{Cause: "microVMs run only on x86-64", Fix: "use --tier gvisor"}
	}
	prepared, err := kernel.Open(d.kernelDir())
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("it has no kernel yet")
	}
	if err != nil {
		return nil, &api.Lack{Cause: err.Error(), Fix: "run 'fumehood microvm setup'"}
	}
	installation, lack := qemu.Find(ctx, d.QEMU)
	if lack != nil {
		return nil, lack
	}
	found := &tools{Monitor: d.Program, Kernel: prepared.Image(), QEMU: installation, Emulated: d.Emulate}
	if err := d.assemble(found, prepared); err != nil {
		return nil, &api.Lack{Cause: err.Error(), Fix: "install fumehood-vm beside fumehoodd, and see that the state directory has room"}
	}
	return found, nil
}

// assemble makes the initrd, in a folder whose name changes with all that a saved
// boot depends on. The host's own boot is among that, so nothing there is synced.
func (d *Driver) assemble(t *tools, prepared *kernel.Kernel) error {
	hostBoot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return err
	}
	key := fmt.Append(hostBoot, prepared.Digest, t.Emulated)
	for _, program := range []string{d.Program, d.Keeper.GuestProgram, t.QEMU.Program} {
		info, err := os.Stat(program)
		if err != nil {
			return err
		}
		key = fmt.Appendln(key, program, info.Size(), info.ModTime().UnixNano())
	}
	all := filepath.Join(d.Dir, "boots")
	t.Boots = filepath.Join(all, fmt.Sprintf("%.8x", sha256.Sum256(key)))
	t.Initrd = t.Boots + ".initrd"
	if _, err := os.Stat(t.Initrd); err == nil {
		return nil
	}
	if err := cmp.Or(os.RemoveAll(all), os.MkdirAll(all, 0o700)); err != nil {
		return err
	}
	return prepared.WriteInitrd(t.Initrd, link.Modules, map[string]string{"/init": d.Program, link.GuestProgram: d.Keeper.GuestProgram})
}
