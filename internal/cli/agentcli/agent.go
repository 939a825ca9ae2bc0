// Package agentcli has the commands of fumehood-agent.
package agentcli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/internal/agent"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/vendors"
	"github.com/fumehood/fumehood/internal/cli"
	"github.com/fumehood/fumehood/internal/home"
)

// Agent is the command "agent".
func Agent(kit cli.Kit) *cobra.Command {
	a := agentCommands{kit}
	return cli.Family(&cobra.Command{Use: "agent", Short: "Have a model carry out a task in a sandbox", Example: "  fumehood agent run -m claude-sonnet-5-6 'Draw a house'"},
		a.runCommand(), a.resumeCommand(), a.forkCommand(), a.listCommand(), a.showCommand(), a.removeCommand())
}

type agentCommands struct{ cli.Kit }

func openShelf() (*agent.Shelf, error) {
	dir, err := home.Find()
	if err != nil {
		return nil, err
	}
	return agent.OpenShelf(dir.Agents(), os.Getenv("FUMEHOOD_CHECKPOINT_KEY_FILE"), func(name string) (model.Model, model.Endpoint, error) {
		return vendors.Open(name, os.Getenv)
	})
}
