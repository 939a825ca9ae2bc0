package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/openai/openai-go/v3/responses"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

func read(response *responses.Response, view api.Resolution) (*model.Reply, error) {
	usage, cache := response.Usage, response.Usage.InputTokensDetails
	reply := &model.Reply{Usage: model.Usage{
		Input:     max(0, usage.InputTokens-cache.CachedTokens-cache.CacheWriteTokens),
		CacheRead: cache.CachedTokens, CacheWrite: cache.CacheWriteTokens, Output: usage.OutputTokens,
	}}
	var items []json.RawMessage
	refusal := ""
	for _, output := range response.Output {
		switch output.Type {
		case "message":
			for _, content := range output.Content {
				reply.Text, refusal = reply.Text+content.Text+"\n", refusal+content.Refusal
			}
		case "reasoning":
			for _, summary := range output.Summary {
				reply.Thought += summary.Text + "\n"
			}
		case "function_call":
			reply.Calls = append(reply.Calls, translate.Call(output.CallID, output.Name, []byte(output.Arguments.OfString)))
		case "computer_call":
			reply.Calls = append(reply.Calls, readComputerCall(output, view))
		}
		items = append(items, json.RawMessage(output.RawJSON()))
	}
	switch failure := response.Error; {
	case refusal != "":
		reply.Stop, reply.Text = model.Refused, refusal
	case response.IncompleteDetails.Reason == "content_filter":
		reply.Stop, reply.Text = model.Refused, "the content filter stopped the reply"
	case strings.Contains(string(failure.Code), "policy"):
		reply.Stop, reply.Text = model.Refused, failure.Message
	case response.Status == responses.ResponseStatusFailed:
		return nil, &model.Fault{
			Message: fmt.Sprintf("the response failed: %.500q", failure.Message),
			Passing: failure.Code == responses.ResponseErrorCodeServerError || failure.Code == responses.ResponseErrorCodeRateLimitExceeded,
		}
	case response.Status != responses.ResponseStatusCompleted:
		reply.Stop = model.Garbled
	}
	return translate.Finish(reply, items)
}

// readComputerCall takes a batch, or the preview's one action.
func readComputerCall(output responses.ResponseOutputItemUnion, view api.Resolution) model.Call {
	var batch struct {
		Actions []json.RawMessage `json:"actions"`
	}
	for _, action := range output.Actions {
		batch.Actions = append(batch.Actions, json.RawMessage(action.RawJSON()))
	}
	if len(batch.Actions) == 0 && output.JSON.Action.Valid() {
		batch.Actions = append(batch.Actions, json.RawMessage(output.JSON.Action.Raw()))
	}
	text, _ := json.Marshal(batch) // it came from JSON
	call := translate.Call(output.CallID, "computer", text)

	whole := translate.ReadArgs(nil, view)
	var actions []api.DesktopAction
	for i, text := range batch.Actions {
		args := translate.ReadArgs(text, view)
		if actions = append(actions, readAction(args)...); args.Mistake() != "" {
			whole.Fail("nothing was carried out, since in action %d %s", i+1, args.Mistake())
		}
	}
	whole.Use(&call, translate.Desktop(actions...))

	var questions []string
	for _, check := range output.PendingSafetyChecks {
		questions = append(questions, cmp.Or(check.Message, check.Code, "OpenAI asks for a person's confirmation."))
	}
	call.Confirm = strings.Join(questions, "\n")
	return call
}
