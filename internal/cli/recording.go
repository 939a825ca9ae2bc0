package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) recordingCommand() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "recording BOX",
		Short: "Print a sandbox's HTTP traffic so far, as HAR",
		Long:  "Print the traffic of a sandbox that was created with --record. It holds placeholders, and never secrets.",
		Example: `  fumehood recording dev -o calls.har
  fumehood recording dev | jq -r '.log.entries[].request.url'`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, _ []string) error {
			if output == "" || output == "-" {
				har, err := box.Recording(ctx)
				if err != nil {
					return err
				}
				defer har.Close()
				return a.copyJSON(har)
			}
			file, err := newWholeFile(output)
			if err != nil {
				return err
			}
			if err := saveRecording(ctx, box, file); err != nil {
				return err
			}
			return a.print(map[string]string{"path": file.path}, nil)
		}),
	}
	cmd.Flags().VarP(oneFile(&output), "output", "o", "write it to a file that only you can read")
	return cmd
}

func saveRecording(ctx context.Context, box client.Box, file *wholeFile) error {
	har, err := box.Recording(ctx)
	if err != nil {
		return err
	}
	defer har.Close()
	return file.fill(har)
}

// uploadRecording returns the id under which the daemon keeps a HAR file.
func uploadRecording(ctx context.Context, c *client.Client, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", api.Errorf(api.Invalid, "--replay %s: %v", path, errors.Unwrap(err))
	}
	defer file.Close()
	recording, err := c.UploadRecording(ctx, file)
	if err != nil {
		return "", fmt.Errorf("--replay %s: %w", path, err)
	}
	return recording.ID, nil
}

// foregroundRecorded is foreground for a run that records. However the command
// ends, the file is written; if its end is not seen, the file stays as it was.
func (a *app) foregroundRecorded(ctx context.Context, open opener, l link, file *wholeFile) error {
	defer file.discard()
	var stream *client.Stream
	result := a.foreground(ctx, func(ctx context.Context) (_ *client.Stream, err error) {
		if stream, err = open(ctx); err == nil {
			stream.RecordTo(file)
		}
		return stream, err
	}, l)
	if stream == nil || !stream.Exited() {
		return result
	}
	if err := file.commit(); err != nil {
		return err
	}
	return result
}
