package modeltest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Gemini starts a Gemini API.
func Gemini(t testing.TB, handle Handler) *Server {
	return start(t, dialect{
		route: "/v1beta/models/{model}", urlVariable: "GOOGLE_GEMINI_BASE_URL", keyVariable: "GEMINI_API_KEY", largestRequest: 20_000_000, delayInBody: true,
		read: readGemini, write: writeGemini, writeError: writeGeminiError,
	}, handle)
}

// geminiLegacy has only a browser, and gives its calls no ids or signatures.
const geminiLegacy = "gemini-2.5-computer-use-preview-10-2025"

type geminiContent struct {
	Role  string
	Parts []geminiPart
}

type geminiPart struct {
	Text, ThoughtSignature string
	Thought                bool
	InlineData             *struct{ MimeType, Data string }
	FunctionCall           *geminiCall
	FunctionResponse       *geminiResponse
}

type geminiCall struct {
	ID, Name string
	Args     object
}

type geminiResponse struct {
	ID, Name string
	Response object
	Parts    []geminiPart
}

func readGemini(in *inspection) {
	in.key(in.Header.Get("X-Goog-Api-Key"))
	in.Model = strings.TrimSuffix(in.Model, ":generateContent")
	in.requireOr(http.StatusNotFound, in.Model == geminiLegacy || in.Model == "gemini-3.8-flash", "there is no model %q", in.Model)
	var body struct {
		Contents          []geminiContent
		SystemInstruction geminiContent
		GenerationConfig  struct {
			ThinkingConfig struct{ IncludeThoughts bool }
		}
		Tools []struct {
			ComputerUse          *struct{ Environment string }
			FunctionDeclarations []struct {
				Name, Description    string
				ParametersJSONSchema object
			}
		}
	}
	in.decode(in.Body, &body)
	for _, tool := range body.Tools {
		in.require((tool.ComputerUse == nil) != (len(tool.FunctionDeclarations) == 0), "a tool must be of one kind")
		if use := tool.ComputerUse; use != nil {
			in.require(use.Environment == "ENVIRONMENT_BROWSER" || (use.Environment == "ENVIRONMENT_DESKTOP" && in.Model != geminiLegacy), "this model has no environment %q", use.Environment)
			in.Tools = append(in.Tools, "computer_use")
		}
		for _, function := range tool.FunctionDeclarations {
			in.function(function.Name, function.ParametersJSONSchema)
		}
	}
	in.require(in.Model != geminiLegacy || slices.Contains(in.Tools, "computer_use"), "this model requires the Computer Use tool")
	for _, part := range body.SystemInstruction.Parts {
		in.System += part.Text
	}
	in.geminiContents(body.Contents)
}

func (in *inspection) geminiContents(contents []geminiContent) {
	latest := 0 // the model's
	for i, content := range contents {
		if content.Role == "model" {
			latest = i
		}
	}
	var open []*geminiCall
	previous := "model"
	for i, content := range contents {
		var responses []*geminiResponse
		var called []*geminiCall
		for _, part := range content.Parts {
			switch {
			case part.FunctionCall != nil:
				in.require(len(called) > 0 || in.Model == geminiLegacy || part.ThoughtSignature == sign(part.FunctionCall.ID), "a function call's thought signature is missing or not valid")
				called = append(called, part.FunctionCall)
			case part.FunctionResponse != nil:
				responses = append(responses, part.FunctionResponse)
			case part.InlineData != nil:
				in.picture(part.InlineData.MimeType, part.InlineData.Data)
			case in.require(part.Text+part.ThoughtSignature != "", "a part must have data") && content.Role == "user":
				in.Prompts = append(in.Prompts, part.Text)
			}
		}
		if in.require(len(responses) == len(open), "a turn must have as many function responses as the one before has calls") {
			for j, response := range responses {
				in.geminiResponse(open[j], response, i > latest)
			}
		}
		if content.Role == "model" {
			in.Replies++
			in.require(previous == "user", "a model's turn must come straight after a user's")
		}
		open, previous = called, content.Role
	}
	in.require(previous == "user", "the last turn must be the user's")
}

func (in *inspection) geminiResponse(call *geminiCall, response *geminiResponse, latest bool) {
	fields := response.Response
	in.require(response.ID == call.ID && response.Name == call.Name, "a function response must have its call's id and name")
	acknowledged := fields["safety_acknowledgement"] == "true"
	in.require(acknowledged || call.Args["safety_decision"] == nil, "the safety decision of %s must be acknowledged", call.Name)
	if slices.Contains(in.Tools, call.Name) {
		in.require(len(response.Parts) == 0 || in.Model != geminiLegacy, "this model takes no multimodal function responses")
	} else {
		in.require(fields["url"] != nil && fields["url"] != "", "the response to an action must have the page's url")
		in.require(len(response.Parts) > 0 || !latest, "the response to an action must have a screenshot")
	}
	for _, part := range response.Parts {
		if in.require(part.InlineData != nil && part.InlineData.MimeType == "image/png", "a screenshot must be image/png") {
			in.picture(part.InlineData.MimeType, part.InlineData.Data)
		}
	}
	text, _ := cmp.Or(fields["error"], fields["output"]).(string)
	in.Results = append(in.Results, Result{Name: call.Name, Text: text, Failed: fields["error"] != nil, Acknowledged: acknowledged})
}

func writeGemini(request *Request, reply Reply) object {
	var parts []object
	if reply.Thought != "" {
		parts = append(parts, object{"text": reply.Thought, "thought": true})
	}
	parts = append(parts, object{"text": reply.Text}) // even an empty one, as the API can
	for i, call := range reply.Calls {
		args := call.args()
		if call.Confirm != "" {
			args["safety_decision"] = object{"decision": "require_confirmation", "explanation": call.Confirm}
		}
		function := object{"name": call.Name, "args": args}
		part := object{"functionCall": function}
		if request.Model != geminiLegacy {
			if function["id"] = callID("call", request, i); i == 0 {
				part["thoughtSignature"] = sign(function["id"])
			}
		}
		parts = append(parts, part)
	}
	const thinking = 20
	return object{
		"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": cmp.Or(reply.stop("SAFETY", "MAX_TOKENS"), "STOP")}},
		"usageMetadata": object{
			"promptTokenCount": InputTokens + CachedTokens, "cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount": OutputTokens - thinking, "thoughtsTokenCount": thinking,
		},
	}
}

func writeGeminiError(reply Reply) object {
	failure := object{"code": reply.Status, "message": reply.message()}
	if reply.RetryAfter > 0 {
		delay := strconv.FormatFloat(reply.RetryAfter.Seconds(), 'f', -1, 64) + "s"
		failure["details"] = []object{{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}}
	}
	return object{"error": failure}
}
