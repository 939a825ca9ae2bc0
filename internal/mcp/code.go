package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

func (c *call) exec(ctx context.Context, shell tool.Shell) error {
	return c.relay(c.kit.Shell(ctx, shell, ""))
}

func (c *call) readFile(ctx context.Context, read tool.Read) error {
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif"}, strings.ToLower(path.Ext(read.Path))) {
		return c.relay(c.kit.Read(ctx, read))
	}
	data, err := c.kit.Bytes(ctx, read.Path)
	if err != nil {
		return err
	}
	size, err := c.show(data)
	if err == nil {
		c.say(fmt.Sprintf("[A picture of %s pixels.]", size))
	}
	return err
}

type pythonArgs struct {
	Code    string  `json:"code"`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"Seconds after which it is interrupted, with its variables kept; 120 by default."`
}

func (c *call) python(ctx context.Context, args pythonArgs) error {
	timeout, err := tool.Timeout(args.Timeout)
	if err != nil {
		return err
	}
	result, err := c.box.RunCell(ctx, api.Cell{Code: args.Code, Timeout: timeout})
	if err != nil {
		return err
	}
	lines := []string{result.Stdout}
	if result.Stderr != "" {
		lines = append(lines, "[stderr]", result.Stderr)
	}
	for _, bundle := range result.Results {
		lines = append(lines, c.display(bundle))
	}
	// The last expression is among the results if it is more than text.
	if result.Text != nil && *result.Text != lines[len(lines)-1] {
		lines = append(lines, *result.Text)
	}
	if raised := result.Error; raised != nil {
		lines = append(lines, cmp.Or(raised.Traceback, raised.Name+": "+raised.Value))
	}
	c.sayLines(lines...)
	if result.TimedOut {
		c.say(fmt.Sprintf("[interrupted after %s]", timeout))
	}
	if result.Truncated {
		c.say("[Some of its output is missing; send it to a file.]")
	}
	c.failed, c.denials = result.Error != nil, result.Denials
	return nil
}

// display shows a result's picture, if it has one, and returns its text.
func (c *call) display(bundle api.Bundle) string {
	text := cmp.Or(bundle["text/markdown"], bundle[api.PlainText])
	encoded := cmp.Or(bundle["image/png"], bundle["image/jpeg"], bundle["image/gif"])
	if encoded == "" {
		return text
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil {
		_, err = c.show(data)
	}
	if err != nil {
		return tool.Lines(text, fmt.Sprintf("[A picture is left out: %v.]", err))
	}
	return text
}
