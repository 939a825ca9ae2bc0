package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"testing"
)

// OpenAI starts a Responses API.
func OpenAI(t testing.TB, handle Handler) *Server {
	return start(t, dialect{
		base: "/v1", route: "/responses", urlVariable: "OPENAI_BASE_URL", keyVariable: "OPENAI_API_KEY", largestRequest: 50_000_000,
		read: readOpenAI, write: writeOpenAI, writeError: writeOpenAIError,
	}, handle)
}

const openAIPreview = "computer-use-preview"

var openAITools = map[string]string{"gpt-5.4": "computer", openAIPreview: "computer_use_preview"}

type openAIItem struct {
	Type, ID, Role, Status, Name, Arguments string

	CallID           string `json:"call_id"`
	EncryptedContent string `json:"encrypted_content"`
	Summary          []object
	Action           object
	Actions          []object
	Pending          []safetyCheck `json:"pending_safety_checks"`
	Acknowledged     []safetyCheck `json:"acknowledged_safety_checks"`
	Content          []openAIContent
	Output           json.RawMessage
}

type openAIContent struct {
	Type, Text, Detail string
	ImageURL           string `json:"image_url"`
}

type safetyCheck struct{ ID, Code, Message string }

type openAITool struct {
	Type, Name, Description, Environment string

	Parameters object
	Strict     *bool
	Width      int `json:"display_width"`
	Height     int `json:"display_height"`
}

func readOpenAI(in *inspection) {
	in.key(in.bearer())
	body := struct {
		Model, Instructions, Truncation string
		Store                           bool
		Include                         []string
		Tools                           []openAITool
		Input                           []openAIItem
	}{Store: true}
	in.decode(in.Body, &body)
	in.Model, in.System = body.Model, body.Instructions
	in.requireOr(http.StatusNotFound, openAITools[in.Model] != "", "there is no model %q", in.Model)
	in.require(in.Model != openAIPreview || body.Truncation == "auto", "this model requires truncation: auto")
	for _, tool := range body.Tools {
		in.openAITool(tool)
	}
	in.openAIInput(body.Input, body.Store)
}

func (in *inspection) openAITool(tool openAITool) {
	if tool.Type == "function" {
		properties, _ := tool.Parameters["properties"].(object)
		required, _ := tool.Parameters["required"].([]any)
		in.require(!*cmp.Or(tool.Strict, new(true)) || len(required) == len(properties), "a strict function must require every property")
		in.function(tool.Name, tool.Parameters)
		return
	}
	in.require(tool.Type == openAITools[in.Model], "%s does not support the tool type %s", in.Model, tool.Type)
	if in.Tools = append(in.Tools, tool.Type); in.Model == openAIPreview {
		known := slices.Contains([]string{"windows", "mac", "linux", "ubuntu", "browser"}, tool.Environment)
		in.require(known && tool.Width > 0 && tool.Height > 0, "the tool needs an environment and a display size")
	} else {
		in.require(tool.Environment == "" && tool.Width == 0 && tool.Height == 0, "the computer tool has no parameters")
	}
}

func (in *inspection) openAIInput(items []openAIItem, stored bool) {
	open, pending := calls{}, map[string][]safetyCheck{}
	reasoned, loosePictures := false, 0 // whether the model's items since the last of the caller's began with reasoning
	for _, item := range items {
		switch kind := cmp.Or(item.Role, item.Type); kind {
		case "reasoning":
			in.Replies++
			in.allAnswered(open)
			in.require(item.EncryptedContent == sign(item.ID) || (stored && item.EncryptedContent == ""), "the reasoning %s was not stored, and lacks valid encrypted content", item.ID)
			reasoned = true
		case "assistant", "function_call", "computer_call":
			if in.require(reasoned, "the item %s was provided without its reasoning", item.ID); kind != "assistant" {
				in.called(open, item.CallID, Call{Name: cmp.Or(item.Name, "computer")})
				pending[item.CallID] = item.Pending
			}
		case "function_call_output", "computer_call_output":
			reasoned = false
			in.openAIOutput(item, in.answered(open, item.CallID), pending[item.CallID])
		case "user":
			reasoned = false
			for _, content := range item.Content {
				if content.Type == "input_text" {
					in.Prompts = append(in.Prompts, content.Text)
				} else {
					loosePictures++
					in.openAIPicture(content)
				}
			}
		default:
			in.require(false, "unknown item %q", kind)
		}
	}
	in.allAnswered(open)
	in.require(loosePictures <= 1 || !slices.Contains(in.Tools, "computer"), "the computer tool cannot use multiple image inputs")
}

func (in *inspection) openAIOutput(item openAIItem, call Call, pending []safetyCheck) {
	result := Result{Name: call.Name, Acknowledged: len(item.Acknowledged) > 0}
	in.require((call.Name == "computer") == (item.Type == "computer_call_output"), "the output is of another kind than its call")
	in.require(slices.Equal(item.Acknowledged, pending), "just the pending safety checks must be acknowledged")
	if item.Type == "function_call_output" {
		in.decode(item.Output, &result.Text)
	} else {
		var screen openAIContent
		in.decode(item.Output, &screen)
		in.require(screen.Type == "computer_screenshot" && screen.ImageURL != "", "a computer call's output must be a screenshot")
		in.openAIPicture(screen)
	}
	in.Results = append(in.Results, result)
}

func (in *inspection) openAIPicture(content openAIContent) {
	in.require(content.Detail != "original" || in.Model != openAIPreview, "this model has no detail: original")
	size := in.pictureURL(content.ImageURL)
	in.require(patches(size, 32) <= 30_000, "an image of %s has too many patches", size)
}

func writeOpenAI(request *Request, reply Reply) object {
	reasoning := object{"type": "reasoning", "id": callID("rs", request, 0), "summary": []object{{"type": "summary_text", "text": reply.Thought}}}
	if bytes.Contains(request.Body, []byte(`"reasoning.encrypted_content"`)) {
		reasoning["encrypted_content"] = sign(reasoning["id"])
	}
	items := []object{reasoning}
	if content := (object{"type": "output_text", "text": reply.Text}); reply.Text != "" {
		if reply.Refused {
			content = object{"type": "refusal", "refusal": reply.Text}
		}
		items = append(items, object{"type": "message", "id": callID("msg", request, 0), "role": "assistant", "status": "completed", "content": []object{content}})
	}
	for i, call := range reply.Calls {
		item := writeOpenAICall(request, call)
		item["id"], item["call_id"], item["status"] = callID("item", request, i), callID("call", request, i), "completed"
		items = append(items, item)
	}
	return object{
		"object": "response", "model": request.Model, "output": items, "status": cmp.Or(reply.stop("", "incomplete"), "completed"),
		"usage": object{"input_tokens": InputTokens + CachedTokens, "input_tokens_details": object{"cached_tokens": CachedTokens}, "output_tokens": OutputTokens},
	}
}

func writeOpenAICall(request *Request, call Call) object {
	args := call.args()
	if call.Name != "computer" && slices.Contains(request.Tools, call.Name) {
		return object{"type": "function_call", "name": call.Name, "arguments": string(encode(args))}
	}
	item := object{"type": "computer_call", "pending_safety_checks": []object{}}
	if call.Confirm != "" {
		item["pending_safety_checks"] = []object{{"id": callID("check", request, 0), "code": "malicious_instructions", "message": call.Confirm}}
	}
	switch args["type"] = call.Name; {
	case call.Name == "computer":
		item["actions"] = args["actions"]
	case request.Model == openAIPreview:
		item["action"] = args
	default:
		item["actions"] = []object{args}
	}
	return item
}

func writeOpenAIError(reply Reply) object {
	return object{"error": object{"type": "invalid_request_error", "message": reply.message()}}
}
