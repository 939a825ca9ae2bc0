package modeltest

import (
	"cmp"
	"encoding/json"
	"testing"
)

// Compatible starts a server of chat completions that needs no key, and is as
// particular about the order of messages as a local model's template.
func Compatible(t testing.TB, handle Handler) *Server {
	return start(t, dialect{
		base: "/v1", route: "/chat/completions", urlVariable: "OPENAI_BASE_URL", largestRequest: 8 << 20,
		read: readChat, write: writeChat, writeError: writeOpenAIError,
	}, handle)
}

type chatMessage struct {
	Role             string
	Content          json.RawMessage
	ReasoningContent string `json:"reasoning_content"`
	ToolCallID       string `json:"tool_call_id"`
	ToolCalls        []struct {
		ID, Type string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func readChat(in *inspection) {
	var body struct {
		Model    string
		Messages []chatMessage
		Tools    []struct {
			Type     string
			Function struct {
				Name, Description string
				Parameters        object
			}
		}
	}
	in.decode(in.Body, &body)
	in.Model = body.Model
	for _, tool := range body.Tools {
		in.require(tool.Type == "function", "unknown type of tool %q", tool.Type)
		in.function(tool.Function.Name, tool.Function.Parameters)
	}
	open, previous := calls{}, ""
	for i, message := range body.Messages {
		texts := in.chatContent(message)
		if message.Role != "tool" {
			in.allAnswered(open)
			in.require(message.Role != previous, "roles must alternate")
		}
		switch previous = message.Role; message.Role {
		case "system":
			in.require(i == 0, "the system message must come first")
			in.System = cmp.Or(texts...)
		case "user":
			in.Prompts = append(in.Prompts, texts...)
		case "tool":
			in.Results = append(in.Results, Result{Name: in.answered(open, message.ToolCallID).Name, Text: cmp.Or(texts...)})
		case "assistant":
			in.Replies++
			for _, call := range message.ToolCalls {
				in.called(open, call.ID, Call{Name: call.Function.Name})
				in.require(json.Unmarshal([]byte(call.Function.Arguments), new(object)) == nil, "the arguments of a tool call are not a JSON object")
			}
		default:
			in.require(false, "unknown role %q", message.Role)
		}
	}
	in.allAnswered(open)
	in.require(previous == "user" || previous == "tool", "the last message must be the user's or a tool's")
	in.require(len(in.Pictures) <= 4, "at most 4 images may be provided")
}

func (in *inspection) chatContent(message chatMessage) (texts []string) {
	var text string
	if message.Content == nil || json.Unmarshal(message.Content, &text) == nil {
		return []string{text}
	}
	var parts []struct {
		Type, Text string
		ImageURL   struct{ URL string } `json:"image_url"`
	}
	in.decode(message.Content, &parts)
	for _, part := range parts {
		if part.Type == "text" {
			texts = append(texts, part.Text)
		} else if in.require(message.Role == "user", "only the user's messages may have images") {
			in.pictureURL(part.ImageURL.URL)
		}
	}
	return texts
}

func writeChat(request *Request, reply Reply) object {
	message, reason := object{"role": "assistant", "content": reply.Text, "reasoning_content": reply.Thought}, "stop"
	var calls []object
	for i, call := range reply.Calls {
		calls = append(calls, object{"id": callID("call", request, i), "type": "function", "function": object{"name": call.Name, "arguments": string(encode(call.args()))}})
		message["tool_calls"], reason = calls, "tool_calls"
	}
	if reply.Refused {
		message["content"], message["refusal"] = nil, reply.Text
	} else if reply.CutShort {
		reason = "length"
	}
	return object{
		"object": "chat.completion", "model": request.Model,
		"choices": []object{{"index": 0, "message": message, "finish_reason": reason}},
		"usage":   object{"prompt_tokens": InputTokens + CachedTokens, "completion_tokens": OutputTokens, "prompt_tokens_details": object{"cached_tokens": CachedTokens}},
	}
}
