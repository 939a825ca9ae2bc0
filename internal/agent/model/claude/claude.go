// Package claude speaks to Anthropic's Messages API, with the computer tool that
// each model has.
package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

// computer names the older tools, and the toolset.
const computer = "computer"

// pictures stay within 5 MB each and 32 MB a request, as Base64.
var pictures = translate.Pictures{Latest: 3, Batch: 10, Bytes: 20 << 20, LargestPNG: 3 << 19}

type translation struct {
	name    string
	version version
	service anthropic.BetaMessageService
}

// New returns the model at an endpoint.
func New(at model.Endpoint) (model.Model, error) {
	// A service, unlike a client, looks for no credentials of its own.
	options := []option.RequestOption{option.WithEnvironmentProduction(), option.WithAPIKey(at.Key),
		option.WithMaxRetries(0), option.WithHTTPClient(translate.Client(at.Key, nil))}
	if at.BaseURL != "" {
		options = append(options, option.WithBaseURL(at.BaseURL))
	}
	return &translation{at.Model, versionOf(at.Model), anthropic.NewBetaMessageService(options...)}, nil
}

// View is small enough that the server never shrinks a picture, which would shift every click.
func (t *translation) View(screen api.Resolution) api.Resolution {
	if t.version >= seesMore {
		return translate.Fit(screen, api.Resolution{Width: 1920, Height: 1080})
	}
	return translate.Fit(screen, api.Resolution{Width: 1280, Height: 800})
}

func (t *translation) Ask(ctx context.Context, request *model.Request) (*model.Reply, error) {
	rounds, err := translate.Rounds(request, pictures)
	if err != nil {
		return nil, err
	}
	params := t.settings(request)
	for _, round := range rounds {
		if round.Reply != nil {
			params.Messages = append(params.Messages, param.Override[anthropic.BetaMessageParam](round.Reply.Raw))
		}
		params.Messages = append(params.Messages, t.userMessage(round))
	}
	message, err := t.service.New(ctx, params)
	if err != nil {
		return nil, translate.Fault(err)
	}
	return t.read(message, request.View)
}

// settings returns all of a request but its messages.
func (t *translation) settings(request *model.Request) anthropic.BetaMessageNewParams {
	cache := anthropic.NewBetaCacheControlEphemeralParam()
	params := anthropic.BetaMessageNewParams{Model: t.name, MaxTokens: 16_384, CacheControl: cache}
	if t.version < longReply {
		params.MaxTokens = 8192
	}
	if request.System != "" { // its own breakpoint outlasts changes to the history
		params.System = []anthropic.BetaTextBlockParam{{Text: request.System, CacheControl: cache}}
	}
	if !request.View.IsZero() {
		tool, betas := t.computerTool(request.View)
		params.Tools, params.Betas = append(params.Tools, tool), betas
	}
	for _, f := range request.Functions {
		params.Tools = append(params.Tools, anthropic.BetaToolUnionParam{OfTool: &anthropic.BetaToolParam{
			Name: f.Name, Description: anthropic.String(f.Description), InputSchema: param.Override[anthropic.BetaToolInputSchemaParam](f.Parameters),
		}})
	}
	if t.version >= binds { // or leaving out an old picture would get the request refused
		params.Betas = append(params.Betas, anthropic.AnthropicBetaThinkingBindingControls2026_08_01)
		params.Thinking.OfAdaptive = &anthropic.BetaThinkingConfigAdaptiveParam{
			Display:      anthropic.BetaThinkingConfigAdaptiveDisplaySummarized,
			BlockBinding: anthropic.BetaThinkingBlockBindingParam{PrefixMismatchBehavior: anthropic.BetaThinkingPrefixMismatchBehaviorDropBlock},
		}
	}
	return params
}

// userMessage has the results first, as it must. An error can hold only text, so
// its picture comes after them.
func (t *translation) userMessage(round translate.Round) anthropic.BetaMessageParam {
	var results, rest []anthropic.BetaContentBlockParamUnion
	show := func(text string, image *translate.Image) {
		if rest = append(rest, anthropic.NewBetaTextBlock(text)); image != nil {
			rest = append(rest, imageBlock(image))
		}
	}
	for _, result := range round.Results {
		results = append(results, anthropic.BetaContentBlockParamUnion{OfToolResult: t.toolResult(result)})
		if result.Failed && result.Image != nil {
			show(result.Caption(), result.Image)
		}
	}
	for _, prompt := range round.Prompts {
		show(prompt.Words(), prompt.Image)
	}
	return anthropic.NewBetaUserMessage(append(results, rest...)...)
}

func (t *translation) toolResult(result *translate.Part) *anthropic.BetaToolResultBlockParam {
	text := &anthropic.BetaTextBlockParam{Text: result.Words()}
	block := &anthropic.BetaToolResultBlockParam{ToolUseID: result.Call.ID, Content: []anthropic.BetaToolResultBlockParamContentUnion{{OfText: text}}}
	if result.Call.Computer != nil && t.version >= toolset {
		if block.ToolsetName = anthropic.String(computer); result.Skipped {
			text.Text = "Not executed: an earlier computer action in this turn failed." // the toolset's own words
		}
	}
	if result.Failed {
		block.IsError = anthropic.Bool(true)
	} else if result.Image != nil {
		block.Content = append(block.Content, anthropic.BetaToolResultBlockParamContentUnion{OfImage: imageBlock(result.Image).OfImage})
	}
	return block
}

func imageBlock(image *translate.Image) anthropic.BetaContentBlockParamUnion {
	return anthropic.NewBetaImageBlock(anthropic.BetaBase64ImageSourceParam{Data: image.Base64(), MediaType: anthropic.BetaBase64ImageSourceMediaType(image.MediaType)})
}

func (t *translation) read(message *anthropic.BetaMessage, view api.Resolution) (*model.Reply, error) {
	usage := message.Usage
	reply := &model.Reply{Usage: model.Usage{Input: usage.InputTokens, CacheRead: usage.CacheReadInputTokens, CacheWrite: usage.CacheCreationInputTokens, Output: usage.OutputTokens}}
	var blocks []json.RawMessage
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			if strings.TrimSpace(block.Text) == "" {
				continue // the API gives these, and will not take them back
			}
			reply.Text += block.Text + "\n"
		case "thinking":
			reply.Thought += block.Thinking + "\n"
		case "tool_use":
			call := translate.Call(block.ID, block.Name, block.Input)
			if args := translate.ReadArgs(call.Args, view); t.version >= toolset && block.ToolsetName == computer {
				args.Use(&call, readAction(call.Name, args))
			} else if t.version < toolset && call.Name == computer {
				args.Use(&call, readAction(args.Text("action"), args))
			}
			reply.Calls = append(reply.Calls, call)
		}
		blocks = append(blocks, json.RawMessage(block.RawJSON()))
	}
	switch message.StopReason {
	case anthropic.BetaStopReasonEndTurn, anthropic.BetaStopReasonToolUse, anthropic.BetaStopReasonStopSequence:
	case anthropic.BetaStopReasonRefusal:
		reply.Stop, reply.Text = model.Refused, cmp.Or(message.StopDetails.Explanation, reply.Text, "it gave no reason")
	default:
		reply.Stop = model.Garbled
	}
	return translate.Finish(reply, map[string]any{"role": "assistant", "content": blocks})
}
