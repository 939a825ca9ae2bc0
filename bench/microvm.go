package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/microvm/kernel"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/qemu"
)

// microVM times creates, until the guest answers, against QEMU's boot of the same
// kernel to a first process that ends at once.
func microVM(l *lab) ([]row, error) {
	deb, err := os.Open(".tools/kernel.deb")
	if err != nil {
		return nil, err
	}
	defer deb.Close()
	setup, err := l.client.SetUpMicroVM(l.ctx, deb)
	if err != nil {
		return nil, err
	}
	bare, err := l.bareBoot(setup.Emulated)
	if err != nil {
		return nil, err
	}
	var cold, warm, peer samples
	create := func() error {
		_, err := l.client.Create(l.ctx, api.Spec{Tier: api.MicroVM, Limits: api.Limits{Memory: 512 * api.MiB, CPUs: 1}})
		return err
	}
	for range 9 {
		boots, _ := filepath.Glob(l.dir + "/home/microvm/boots/*/*")
		for _, boot := range boots {
			err = errors.Join(err, os.RemoveAll(boot))
		}
		if err := errors.Join(err, peer.time(bare), cold.time(create), l.removeAll(), warm.time(create), l.removeAll()); err != nil {
			return nil, err
		}
	}
	how := map[bool]string{true: "emulated", false: "KVM"}[setup.Emulated]
	return append(ratio("API: create a microVM, cold, "+how, cold.median(), "bare QEMU", peer.median(), 1.2), row{
		work: "The same from the saved boot", ours: ms(warm.median()), peer: "cold " + ms(cold.median()),
		figure: float64(cold.median()) / float64(warm.median()), target: 4, atLeast: true, unit: "x",
	}), nil
}

// bareBoot has our kernel, its options and the memory of our machine, and no device but a console.
func (l *lab) bareBoot(emulated bool) (func() error, error) {
	prepared, err := kernel.Open(l.dir + "/home/microvm/kernel")
	if err != nil {
		return nil, err
	}
	init, err := exec.LookPath("fumehood-vm")
	if err != nil {
		return nil, err
	}
	initrd := l.dir + "/bare.initrd"
	prepared.Modules = nil
	if err := prepared.WriteInitrd(initrd, link.Modules, map[string]string{"/init": init}); err != nil {
		return nil, err
	}
	accelerator := map[bool][2]string{true: {"tcg", "max,la57=off"}, false: {"kvm", "host"}}[emulated]
	return func() error {
		output, err := exec.CommandContext(l.ctx, "qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
			"-machine", "microvm,acpi=on,rtc=on", "-accel", accelerator[0], "-cpu", accelerator[1], "-m", "640",
			"-kernel", prepared.Image(), "-initrd", initrd, "-append", qemu.KernelOptions(emulated)+" -- "+link.ProbeMode).CombinedOutput()
		if err != nil || !bytes.Contains(output, []byte(link.Alive)) {
			return errors.Join(err, fmt.Errorf("bare QEMU did not boot: %s", output))
		}
		return nil
	}, nil
}
