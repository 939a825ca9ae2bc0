package mcp

import (
	"context"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fumehood/fumehood/internal/agent/tool"
)

// What a tool may do, as clients are told. They ask their user by it.
var (
	looks   = sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}
	adds    = sdk.ToolAnnotations{DestructiveHint: new(false), OpenWorldHint: new(false)}
	changes = sdk.ToolAnnotations{OpenWorldHint: new(false)}
	reaches = sdk.ToolAnnotations{} // the network too, as far as the policy lets it
)

var tools = []definition{
	define("exec", shellTools, reaches, (*call).exec,
		"Run a shell command in the sandbox, and get its output and exit code. Of long output you get the start and the end."),
	define("python", pythonTools, reaches, (*call).python,
		"Run Python in the sandbox, as in a notebook: variables and imports last between calls, the last expression is shown, and plots come back as pictures."),
	define("read_file", fileTools, looks, (*call).readFile,
		"Read a text file of the sandbox's workspace, or look at a PNG, JPEG or GIF there."),
	define("list_files", fileTools, looks, onKit(tool.Kit.List),
		"List a folder of the sandbox's workspace."),
	define("write_file", fileTools, changes, onKit(tool.Kit.Write),
		"Create or replace a text file in the sandbox's workspace, with any folders that it needs."),
	define("edit_file", fileTools, changes, onKit(tool.Kit.Edit),
		"Replace one piece of a text file in the sandbox's workspace."),
	define("screenshot", desktopTools, looks, (*call).screenshot,
		"Look at the sandbox's screen. The desktop tool's coordinates are the pixels of this picture when it is of the whole screen."),
	define("desktop", desktopTools, reaches, (*call).desktop,
		"Use the sandbox's mouse, keyboard and windows. You get a screenshot once the screen is still, except that windows and tree give text. "+
			"The screen starts empty and has no menu: launch a program, such as xterm. For web pages the browser tool is quicker."),
	define("browser", browserTools, reaches, (*call).browser,
		"Use Chromium in the sandbox. An action that changes the page gives its tree, in which each element has a ref such as p12 for click, fill, press and upload."),
	define("snapshot", timelineTools, adds, (*call).snapshot,
		"Save the sandbox's files as they are, for diff and rollback. It is quick, so take one before anything risky."),
	define("diff", timelineTools, looks, (*call).diff,
		"List the sandbox's files that were added, modified or deleted since it was made, or between snapshots."),
	define("rollback", timelineTools, changes, (*call).rollback,
		"Put the sandbox's files back as they were at a snapshot. Its programs, Python variables, windows and pages end. What was sent over the network is not undone."),
}

// definition is a tool that a server may have.
type definition struct {
	set   string
	addTo func(*Server)
}

// choosing is a tool's arguments that have a field "action", with its values.
type choosing interface{ actions() []any }

func define[Args any](name, set string, effect sdk.ToolAnnotations, handle func(*call, context.Context, Args) error, description string) definition {
	return definition{set, func(s *Server) {
		sdk.AddTool(s.protocol, &sdk.Tool{Name: name, Description: description, InputSchema: schemaOf[Args](), Annotations: &effect},
			func(ctx context.Context, request *sdk.CallToolRequest, args Args) (*sdk.CallToolResult, any, error) {
				return s.serve(ctx, request, func(ctx context.Context, c *call) error { return handle(c, ctx, args) }), nil, nil
			})
	}}
}

func schemaOf[Args any]() *jsonschema.Schema {
	schema, err := jsonschema.For[Args](nil)
	if err != nil {
		panic(fmt.Sprintf("the schema of %T: %v", *new(Args), err))
	}
	for _, field := range schema.Properties {
		if len(field.Types) > 0 { // null or a type, which not every vendor's schemas can say
			field.Type, field.Types = field.Types[len(field.Types)-1], nil
		}
	}
	if args, ok := any(*new(Args)).(choosing); ok {
		schema.Properties["action"].Enum = args.actions()
	}
	return schema
}

func onKit[Args any](method func(tool.Kit, context.Context, Args) (tool.Output, error)) func(*call, context.Context, Args) error {
	return func(c *call, ctx context.Context, args Args) error { return c.relay(method(c.kit, ctx, args)) }
}
