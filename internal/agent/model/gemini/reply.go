package gemini

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/genai"

	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

// safetyDecision is the argument that the server adds to a call to ask about it.
const safetyDecision = "safety_decision"

// refusals are the ends that asking again would not change.
var refusals = []genai.FinishReason{
	genai.FinishReasonSafety, genai.FinishReasonBlocklist, genai.FinishReasonProhibitedContent, genai.FinishReasonSPII,
	genai.FinishReasonImageSafety, genai.FinishReasonImageProhibitedContent, genai.FinishReasonModelArmor,
	genai.FinishReasonEscalation, genai.FinishReasonPupLimitedDisabled,
}

func read(response *genai.GenerateContentResponse, request *model.Request) (*model.Reply, error) {
	reply := &model.Reply{Usage: readUsage(orZero(response.UsageMetadata))}
	candidate := orZero(cmp.Or(response.Candidates...))
	said, blocked := &genai.Content{Role: genai.RoleModel}, ""
	for _, part := range orZero(candidate.Content).Parts {
		switch {
		case reflect.ValueOf(orZero(part)).IsZero():
			continue // it would go back as a part with no data, which is refused
		case part.FunctionCall != nil:
			call, reason := readCall(part.FunctionCall, request)
			reply.Calls, blocked = append(reply.Calls, call), cmp.Or(blocked, reason)
		case part.Thought:
			reply.Thought += part.Text
		default:
			reply.Text += part.Text
		}
		said.Parts = append(said.Parts, part)
	}
	switch feedback := orZero(response.PromptFeedback); {
	case blocked != "":
		reply.Stop, reply.Text = model.Refused, blocked
	case feedback.BlockReason != "":
		reply.Stop, reply.Text = model.Refused, "the request was blocked: "+string(feedback.BlockReason)+" "+feedback.BlockReasonMessage
	case slices.Contains(refusals, candidate.FinishReason):
		reply.Stop, reply.Text = model.Refused, "the reply was blocked: "+string(candidate.FinishReason)
	case candidate.FinishReason != genai.FinishReasonStop && candidate.FinishReason != "":
		reply.Stop = model.Garbled
	}
	return translate.Finish(reply, said)
}

func readUsage(u genai.GenerateContentResponseUsageMetadata) model.Usage {
	cached := int64(u.CachedContentTokenCount)
	return model.Usage{
		Input: max(0, int64(u.PromptTokenCount)-cached) + int64(u.ToolUsePromptTokenCount), CacheRead: cached,
		Output: int64(u.CandidatesTokenCount) + int64(u.ThoughtsTokenCount),
	}
}

// readCall also says why, if the server forbids the call.
func readCall(function *genai.FunctionCall, request *model.Request) (_ model.Call, blocked string) {
	own := maps.Clone(function.Args)
	delete(own, safetyDecision)
	text, _ := json.Marshal(own) // it came from JSON
	call := translate.Call(function.ID, function.Name, text)
	// Any other name is the tool's, so that even an action newer than this code gets the result that the tool insists on.
	if declared := slices.ContainsFunc(request.Functions, func(f model.Function) bool { return f.Name == call.Name }); !declared && !request.View.IsZero() {
		args := translate.ReadArgs(call.Args, request.View)
		args.Use(&call, readAction(call.Name, args))
	}
	if function.Args[safetyDecision] == nil {
		return call, ""
	}
	safety, _ := function.Args[safetyDecision].(map[string]any)
	decision, _ := safety["decision"].(string)
	explanation, _ := safety["explanation"].(string)
	switch strings.ToLower(decision) {
	case "regular", "allowed":
	case "block", "blocked":
		blocked = "the action was blocked: " + cmp.Or(explanation, call.Name)
	default: // require_confirmation, and to be safe any that is new
		call.Confirm = cmp.Or(explanation, "Gemini asks for a person's confirmation.")
	}
	return call, blocked
}

func orZero[T any](pointer *T) T { return *cmp.Or(pointer, new(T)) }
