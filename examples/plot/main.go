// Command plot turns a CSV file into plot.png, with pandas in a sandbox that has
// no network. The first column is the x axis. With a daemon running ("fumehood ls"
// starts one):
//
//	go run ./examples/plot examples/plot/sales.csv
//
// The first run builds the python image. With -image host, this machine's pandas is used.
package main

import (
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func main() {
	image := flag.String("image", "python", "an image that has pandas and matplotlib")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: plot [-image REF] FILE.csv")
	}
	if err := run(context.Background(), *image, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, image, path string) error {
	csv, err := os.Open(path)
	if err != nil {
		return err
	}
	defer csv.Close()

	fumehood, err := client.FromEnv()
	if err != nil {
		return err
	}
	created, err := fumehood.Create(ctx, api.Spec{Image: image, Network: api.NetworkNone})
	if err != nil {
		return err
	}
	box := fumehood.Box(created.ID)
	defer box.Remove(ctx) //nolint:errcheck // 'fumehood ls' would show it
	if _, err := box.Files().Write(ctx, "data.csv", csv); err != nil {
		return err
	}

	summary, err := cell(ctx, box, `
import pandas
table = pandas.read_csv("data.csv", index_col=0)
table.describe().round(1)`)
	if err != nil {
		return err
	}
	fmt.Println(*summary.Text)

	// The table is still there. A figure that a cell leaves open comes back as a result.
	plotted, err := cell(ctx, box, `table.plot(marker="o", grid=True, figsize=(9, 5));`)
	if err != nil {
		return err
	}
	picture, err := base64.StdEncoding.DecodeString(plotted.Results[0]["image/png"])
	if err != nil {
		return err
	}
	if err := os.WriteFile("plot.png", picture, 0o644); err != nil {
		return err
	}
	fmt.Println("Saved plot.png")
	return nil
}

// cell makes an error of what the code raises.
func cell(ctx context.Context, box client.Box, code string) (api.CellResult, error) {
	result, err := box.Python(ctx, code)
	if err == nil && result.Error != nil {
		err = errors.New(result.Error.Traceback)
	}
	return result, err
}
