package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/microvm/kernel"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/qemu"
)

// microVM times creates, until the guest answers, against QEMU's boot to a first
// process that ends at once: of the kernel as it comes, and as we prepare it.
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
	stock, tuned, err := l.bareBoots(deb.Name(), setup)
	if err != nil {
		return nil, err
	}
	var cold, warm, stockTimes, tunedTimes samples
	create := func() error {
		_, err := l.client.Create(l.ctx, api.Spec{Tier: api.MicroVM, Limits: api.Limits{Memory: 512 * api.MiB, CPUs: 1}})
		return err
	}
	for range 9 {
		boots, _ := filepath.Glob(l.dir + "/home/microvm/boots/*/*")
		for _, boot := range boots {
			err = errors.Join(err, os.RemoveAll(boot))
		}
		if err := errors.Join(err, stockTimes.time(stock), tunedTimes.time(tuned), cold.time(create), l.removeAll(), warm.time(create), l.removeAll()); err != nil {
			return nil, err
		}
	}
	how := map[bool]string{true: "emulated", false: "KVM"}[setup.Emulated]
	return append(slices.Concat(
		ratio("API: create a microVM, cold, "+how, cold.median(), "bare QEMU", stockTimes.median(), 1.2),
		ratio("The same, if QEMU has our kernel and options", cold.median(), "bare QEMU", tunedTimes.median(), 1.2),
	), row{
		work: "API: create one from the saved boot", ours: ms(warm.median()), peer: "cold " + ms(cold.median()),
		figure: float64(cold.median()) / float64(warm.median()), target: 4, atLeast: true, unit: "x",
	}), nil
}

// bareBoots have the memory of our machine, and no device but a console.
func (l *lab) bareBoots(deb string, setup api.MicroVMSetup) (stock, tuned func() error, err error) {
	prepared, err := kernel.Open(l.dir + "/home/microvm/kernel")
	if err != nil {
		return nil, nil, err
	}
	prepared.Modules = nil
	init, err := exec.LookPath("fumehood-vm")
	initrd := l.dir + "/bare.initrd"
	err = errors.Join(err, prepared.WriteInitrd(initrd, link.Modules, map[string]string{"/init": init}), l.command("dpkg-deb", "-x", deb, l.dir+"/deb")())
	accelerator := map[bool][2]string{true: {"tcg", "max,la57=off"}, false: {"kvm", "host"}}[setup.Emulated]
	boot := func(image, options string) func() error {
		return func() error {
			output, err := exec.CommandContext(l.ctx, "qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio",
				"-machine", "microvm,acpi=on,rtc=on", "-accel", accelerator[0], "-cpu", accelerator[1], "-m", "640",
				"-kernel", image, "-initrd", initrd, "-append", options+" -- "+link.ProbeMode).CombinedOutput()
			if err != nil || !bytes.Contains(output, []byte(link.Alive)) {
				return errors.Join(err, fmt.Errorf("bare QEMU did not boot: %s", output))
			}
			return nil
		}
	}
	ours := qemu.KernelOptions(setup.Emulated)
	needed := regexp.MustCompile(`console=\S+|quiet|reboot=\S+|tsc\S+|no_timer_check`).FindAllString(ours, -1)
	return boot(l.dir+"/deb/boot/vmlinuz-"+setup.Kernel, strings.Join(needed, " ")), boot(prepared.Image(), ours), err
}
