package modeltest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// Claude starts a Messages API.
func Claude(t testing.TB, handle Handler) *Server {
	return start(t, dialect{
		route: "/v1/messages", urlVariable: "ANTHROPIC_BASE_URL", keyVariable: "ANTHROPIC_API_KEY", largestRequest: 32_000_000,
		read: readClaude, write: writeClaude,
		writeError: func(reply Reply) object {
			return object{"type": "error", "error": object{"type": "api_error", "message": reply.message()}}
		},
	}, handle)
}

const toolset = "computer_toolset_20260801"

type claudeModel struct {
	tool, beta    string
	edge, tokens  int // of a picture
	bindsThinking bool
}

var claudeModels = map[string]claudeModel{
	"claude-3-5-sonnet-20241022": {tool: "computer_20241022", beta: "computer-use-2024-10-22", edge: 1568, tokens: 1568},
	"claude-sonnet-4-20250514":   {tool: "computer_20250124", beta: "computer-use-2025-01-24", edge: 1568, tokens: 1568},
	"claude-haiku-4-5":           {tool: "computer_20250124", beta: "computer-use-2025-01-24", edge: 1568, tokens: 1568},
	"claude-opus-4-5-20251101":   {tool: "computer_20251124", beta: "computer-use-2025-11-24", edge: 1568, tokens: 1568},
	"claude-sonnet-4-6":          {tool: "computer_20251124", beta: "computer-use-2025-11-24", edge: 1568, tokens: 1568},
	"claude-opus-4-7":            {tool: "computer_20251124", beta: "computer-use-2025-11-24", edge: 2576, tokens: 4784},
	"claude-sonnet-5":            {tool: toolset, edge: 2576, tokens: 4784},
	"claude-sonnet-5-6":          {tool: toolset, edge: 2576, tokens: 4784, bindsThinking: true},
}

type claudeRequest struct {
	Model        string
	MaxTokens    int    `json:"max_tokens"`
	CacheControl object `json:"cache_control"`
	System       []claudeBlock
	Tools        []struct {
		Type, Name, Description string
		InputSchema             object `json:"input_schema"`
		Width                   int    `json:"display_width_px"`
		Height                  int    `json:"display_height_px"`
		EnableZoom              bool   `json:"enable_zoom"`
	}
	Thinking struct {
		Type, Display string
		Binding       struct {
			Behavior string `json:"prefix_mismatch_behavior"`
		} `json:"block_binding"`
	}
	Messages []claudeMessage
}

type claudeMessage struct {
	Role    string
	Content []claudeBlock
}

type claudeBlock struct {
	Type, Text, Thinking, Signature, ID, Name string

	Input        object
	ToolsetName  string `json:"toolset_name"`
	ToolUseID    string `json:"tool_use_id"`
	IsError      bool   `json:"is_error"`
	CacheControl object `json:"cache_control"`
	Content      []claudeBlock
	Source       struct {
		Type, Data string
		MediaType  string `json:"media_type"`
	}
}

type claudeInspection struct {
	*inspection
	body        claudeRequest
	model       claudeModel
	open        calls
	toolsets    map[string]string // by call
	breakpoints int
}

func readClaude(request *inspection) {
	in := &claudeInspection{inspection: request, open: calls{}, toolsets: map[string]string{}}
	in.key(cmp.Or(in.Header.Get("X-Api-Key"), in.bearer()))
	in.require(in.Header.Get("Anthropic-Version") != "", "the anthropic-version header is required")
	in.decode(in.Body, &in.body)
	in.Model, in.model = in.body.Model, claudeModels[in.body.Model]
	in.requireOr(http.StatusNotFound, in.model.tool != "", "there is no model %q", in.Model)
	in.require(in.body.MaxTokens > 0, "max_tokens is required")
	if in.body.Thinking.Binding.Behavior != "" {
		in.require(in.model.bindsThinking, "this model has no block_binding")
		in.beta("thinking-binding-controls-2026-08-01")
	}
	in.tools()
	for _, block := range in.body.System {
		in.System += in.content(block)
	}
	for i, message := range in.body.Messages {
		if message.Role == "assistant" {
			in.assistant(i)
		} else {
			in.user(message)
		}
	}
	last := len(in.body.Messages) - 1
	in.require(last >= 0 && in.body.Messages[0].Role == "user" && in.body.Messages[last].Role == "user", "the messages must begin and end with the user's")
	in.require(len(in.Pictures) <= 100, "a request has at most 100 images")
	for _, size := range in.Pictures {
		in.require(len(in.Pictures) <= 20 || max(size.Width, size.Height) <= 2000, "with over 20 images, a side is at most 2000 pixels")
	}
	in.require(in.breakpoints+min(1, len(in.body.CacheControl)) <= 4, "at most 4 blocks may have cache_control")
}

func (in *claudeInspection) beta(name string) {
	in.require(slices.Contains(strings.Split(in.Header.Get("Anthropic-Beta"), ","), name), "the beta header %s is required", name)
}

func (in *claudeInspection) tools() {
	for _, tool := range in.body.Tools {
		if tool.Type == "" {
			in.function(tool.Name, tool.InputSchema)
			continue
		}
		in.require(tool.Type == in.model.tool, "%s does not support the tool type %s", in.Model, tool.Type)
		if in.Tools = append(in.Tools, tool.Type); tool.Type == toolset {
			in.require(tool.Name == "" && tool.Width == 0 && tool.Height == 0, "a toolset has no name or display size")
		} else {
			in.beta(in.model.beta)
			in.require(tool.Name == "computer" && tool.Width > 0 && tool.Height > 0, "the tool needs the name computer and a display size")
		}
		in.require(!tool.EnableZoom || tool.Type == "computer_20251124", "%s has no enable_zoom", tool.Type)
	}
}

func (in *claudeInspection) assistant(index int) {
	in.Replies++
	for _, block := range in.body.Messages[index].Content {
		switch block.Type {
		case "thinking":
			thought, prefix, _ := strings.Cut(block.Signature, ".")
			in.require(thought == sign(block.Thinking), "invalid signature in a thinking block")
			if in.model.bindsThinking && in.body.Thinking.Binding.Behavior != "drop_block" {
				in.require(prefix == sign(in.body.Messages[:index]), "the messages before a thinking block have changed")
			}
		case "tool_use":
			in.called(in.open, block.ID, Call{Name: block.Name})
			in.toolsets[block.ID] = block.ToolsetName
		default:
			in.content(block)
		}
	}
}

func (in *claudeInspection) user(message claudeMessage) {
	skipping := false
	for _, block := range message.Content {
		if block.Type != "tool_result" {
			in.allAnswered(in.open) // results come first
			if text := in.content(block); text != "" {
				in.Prompts = append(in.Prompts, text)
			}
			continue
		}
		result := Result{Name: in.answered(in.open, block.ToolUseID).Name, Failed: block.IsError}
		in.require(block.ToolsetName == in.toolsets[block.ToolUseID], "a result must repeat its call's toolset_name")
		for _, part := range block.Content {
			in.require(part.Type == "text" || !block.IsError, "all content must be text if is_error is true")
			result.Text += in.content(part)
		}
		if in.Results = append(in.Results, result); block.ToolsetName != "" {
			in.require(!skipping || (result.Failed && result.Text == "Not executed: an earlier computer action in this turn failed."),
				"the actions after a failed one must be answered as not executed")
			skipping = skipping || result.Failed
		}
	}
	in.allAnswered(in.open)
}

// content reads a text or an image. An oversized one is refused for every tool,
// though the older ones only shrink it: either way its coordinates are lost.
func (in *claudeInspection) content(block claudeBlock) string {
	if in.breakpoints += min(1, len(block.CacheControl)); block.Type != "image" {
		in.require(strings.TrimSpace(block.Text) != "", "a text block must not be empty")
		return block.Text
	}
	in.require(len(block.Source.Data) <= 5<<20, "an image is at most 5 MB")
	size := in.picture(block.Source.MediaType, block.Source.Data)
	in.require(max(size.Width, size.Height) <= in.model.edge && patches(size, 28) <= in.model.tokens, "an image of %s is too large for this model", size)
	return ""
}

func writeClaude(request *Request, reply Reply) object {
	model, reason := claudeModels[request.Model], "end_turn"
	var blocks []object
	if model.bindsThinking || reply.Thought != "" {
		var body claudeRequest
		_ = json.Unmarshal(request.Body, &body) // it has been inspected
		blocks = append(blocks, object{"type": "thinking", "thinking": reply.Thought, "signature": sign(reply.Thought) + "." + sign(body.Messages)})
	}
	blocks = append(blocks, object{"type": "text", "text": reply.Text}) // even an empty one, as the API can
	for i, call := range reply.Calls {
		input := call.args()
		block := object{"type": "tool_use", "id": callID("toolu", request, i), "name": call.Name, "input": input}
		switch {
		case slices.Contains(request.Tools, call.Name):
		case model.tool == toolset:
			block["toolset_name"] = "computer"
		default:
			block["name"], input["action"] = "computer", call.Name
		}
		blocks, reason = append(blocks, block), "tool_use"
	}
	return object{
		"type": "message", "role": "assistant", "model": request.Model, "content": blocks,
		"stop_reason": cmp.Or(reply.stop("refusal", "max_tokens"), reason),
		"usage":       object{"input_tokens": InputTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": OutputTokens},
	}
}
