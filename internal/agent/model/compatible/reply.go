package compatible

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

type completion struct {
	Choices []struct {
		Message      said
		FinishReason string `json:"finish_reason"`
	}
	Usage struct {
		Prompt     int64 `json:"prompt_tokens"`
		Completion int64 `json:"completion_tokens"`
		Details    struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
}

// said is the model's message, with the additions that some servers want back.
type said struct {
	Role             string          `json:"role"`
	Content          string          `json:"content"`
	Refusal          string          `json:"refusal,omitempty"`
	Reasoning        string          `json:"reasoning,omitempty"`
	ReasoningContent string          `json:"reasoning_content,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ToolCalls        []toolCall      `json:"tool_calls,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

func (c *completion) read(view api.Resolution) (*model.Reply, error) {
	if len(c.Choices) == 0 { // as gateways answer when the model behind them fails
		return nil, &model.Fault{Message: "the server's answer has no reply in it", Passing: true}
	}
	message, cached := c.Choices[0].Message, c.Usage.Details.Cached
	reply := &model.Reply{
		Text: message.Content, Thought: cmp.Or(message.ReasoningContent, message.Reasoning),
		Usage: model.Usage{Input: max(0, c.Usage.Prompt-cached), CacheRead: cached, Output: c.Usage.Completion},
	}
	if thought, rest, ends := strings.Cut(reply.Text, "</think>"); ends && strings.HasPrefix(strings.TrimSpace(thought), "<think>") {
		reply.Thought, reply.Text = strings.Replace(thought, "<think>", "", 1), rest
	}
	switch reason := c.Choices[0].FinishReason; {
	case message.Refusal != "" || reason == "content_filter":
		reply.Stop, reply.Text = model.Refused, cmp.Or(message.Refusal, "the server's content filter stopped it")
	case reason == "length" || reason == "error":
		reply.Stop = model.Garbled
	}
	message.Role = "assistant"
	taken := map[string]bool{"": true}
	for i := range message.ToolCalls {
		call := message.ToolCalls[i].mend(taken)
		readAction(&call, view)
		reply.Calls = append(reply.Calls, call)
	}
	return translate.Finish(reply, message)
}

// mend reads a call, and makes it one that a server takes back: some give no id,
// and most refuse a history with arguments that are not an object's JSON in a string.
func (t *toolCall) mend(taken map[string]bool) model.Call {
	if taken[t.ID] {
		t.ID = rand.Text()[:9] // Mistral's templates want just so many letters and digits
	}
	taken[t.ID], t.Type = true, "function"
	text := string(t.Function.Arguments)
	_ = json.Unmarshal(t.Function.Arguments, &text) // or else they are the object itself
	call := translate.Call(t.ID, t.Function.Name, []byte(text))
	if text = string(call.Args); call.Mistake != "" {
		text = "{}"
	}
	t.Function.Arguments, _ = json.Marshal(text)
	return call
}
