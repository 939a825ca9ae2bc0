package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func Example() {
	ctx := context.Background()
	daemon, err := client.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	sandbox, err := daemon.Create(ctx, api.Spec{Limits: api.Limits{Memory: 512 * api.MiB}})
	if err != nil {
		log.Fatal(err)
	}
	box := daemon.Box(sandbox.ID)
	defer box.Remove(ctx) //nolint:errcheck // an example

	result, err := box.Exec(ctx, api.Command{Argv: []string{"python3", "-c", "print(6 * 7)"}})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Print(result.Stdout)
	for _, denial := range result.Denials {
		fmt.Println("blocked:", denial.Target, denial.Hint)
	}
}

func ExampleBox_ExecStream() {
	ctx := context.Background()
	daemon, err := client.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	stream, err := daemon.Box("dev").ExecStream(ctx, api.Command{Argv: []string{"sort"}, OpenStdin: true})
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		if err := stream.Job().Feed(ctx, strings.NewReader("pear\napple\n")); err != nil {
			log.Print(err)
		}
	}()
	outcome, err := stream.Copy(os.Stdout, os.Stderr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("exit code", outcome.ExitCode)
}
