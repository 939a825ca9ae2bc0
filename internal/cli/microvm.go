package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) microVMCommand() *cobra.Command {
	const example = `  fumehood microvm setup
  fumehood run --tier microvm -- uname -r`
	var deb string
	setup := &cobra.Command{
		Use:   "setup",
		Short: "Fetch and prepare the kernel of microVMs",
		Long: `Fetch Debian's cloud kernel from the apt sources of the daemon's machine, prepare
it, and try whether KVM boots it. Run this again to take a newer kernel.

A daemon that was started with FUMEHOOD_MICROVM_ACCEL=tcg emulates its machines
instead. That is slow, and no security boundary.`,
		Example: example, Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			var given io.Reader
			if deb != "" {
				file, err := a.openInput(deb)
				if err != nil {
					return err
				}
				defer file.Close()
				given = file
			}
			done, err := c.SetUpMicroVM(ctx, given)
			if err != nil {
				return err
			}
			return a.print(done, func() error { return a.printSetup(done) })
		}),
	}
	setup.Flags().StringVar(&deb, "deb", "", "take the kernel from this Debian package `FILE`")
	return family(&cobra.Command{Use: "microvm", Short: "Set up the microvm tier", Example: example}, setup)
}

func (a *app) printSetup(done api.MicroVMSetup) error {
	switch {
	case done.Problem != nil:
		fmt.Fprintf(a.stderr, "fumehood: microVMs cannot run yet: %s\n  hint: %s\n", printable(done.Problem.Cause), printable(done.Problem.Fix))
	case done.Emulated:
		fmt.Fprintln(a.stderr, "fumehood: microVMs will be emulated, which is no security boundary")
	}
	return a.printLines([]string{"Linux " + done.Kernel + " is ready"})
}
