package microvm

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/qemu"
)

const (
	kvmDevice = "/dev/kvm"
	// kvmPatience is many times what a boot takes under a KVM that works.
	kvmPatience = 10 * time.Second
)

// probeKVM boots a machine, since some nested hosts have the device and cannot.
func probeKVM(t *tools) *api.Lack {
	const instead = "; or use --tier gvisor; or, for tests only, restart the daemon with FUMEHOOD_MICROVM_ACCEL=tcg"
	device, err := os.OpenFile(kvmDevice, os.O_RDWR, 0)
	if err != nil {
		return &api.Lack{Cause: "KVM cannot be used: " + err.Error(), Fix: "turn on virtualisation, and run 'sudo setfacl -m u:$USER:rw /dev/kvm'" + instead}
	}
	_ = device.Close()
	if err := t.bootOnce(kvmPatience); err != nil {
		return &api.Lack{Cause: kvmDevice + " is there, but runs no machine: " + err.Error(), Fix: "use bare metal, or a host with nested virtualisation" + instead}
	}
	return nil
}

// bootOnce runs only our own code in the machine, and so needs no sandbox.
func (t *tools) bootOnce(patience time.Duration) error {
	machine := t.machine(qemu.Shape{Emulated: t.Emulated, CPUs: 1, Memory: 256 * api.MiB}, link.ProbeMode)
	machine.Kernel, machine.Initrd = t.Kernel, t.Initrd
	var console bytes.Buffer
	process, err := qemu.Start(machine, qemu.Options{Ports: link.Ports, Console: &console})
	if err != nil {
		return err
	}
	defer process.Close()
	limit := time.AfterFunc(patience, process.Kill)
	process.Wait()
	lines := strings.Split(strings.TrimSpace(console.String()), "\n")
	switch inTime := limit.Stop(); {
	case strings.Contains(console.String(), link.Alive):
		return nil
	case !inTime:
		return fmt.Errorf("one did not boot within %s", patience)
	}
	return errors.New(strings.TrimSpace(lines[len(lines)-1]))
}
