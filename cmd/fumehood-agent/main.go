// Command fumehood-agent is the fumehood command with its agent, mcp and eval,
// for which that one hands over to it.
package main

import (
	"os"

	"github.com/fumehood/fumehood/internal/cli"
	"github.com/fumehood/fumehood/internal/cli/agentcli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr, agentcli.Agent, agentcli.MCP, agentcli.Janitor, agentcli.TimelinePage, agentcli.Eval))
}
