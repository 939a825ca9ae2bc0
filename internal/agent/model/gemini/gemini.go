// Package gemini speaks to the Gemini API's generateContent, with its computer-use tool.
package gemini

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"google.golang.org/genai"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

var (
	largestView = api.Resolution{Width: 1440, Height: 900}
	// pictures stay within 20 MB a request, as Base64. The tool takes only PNG.
	pictures = translate.Pictures{Latest: 3, Batch: 5, Bytes: 12 << 20}
	// browserOnly are the models with the actions of 2.5, which know no desktop.
	browserOnly = regexp.MustCompile(`gemini-(2\.|3-|3\.1-)`)
)

type translation struct {
	name   string
	models *genai.Models
}

// New returns the model at an endpoint.
func New(at model.Endpoint) (model.Model, error) {
	// With the backend named, no variable can select Vertex AI and its search for
	// credentials. Without RetryOptions there is one attempt.
	client, err := genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend: genai.BackendGeminiAPI, APIKey: at.Key,
		HTTPClient:  translate.Client(at.Key, judge),
		HTTPOptions: genai.HTTPOptions{BaseURL: at.BaseURL, APIVersion: "v1beta"}, // v1 lacks the aliases and some previews
	})
	if err != nil { // whose text has the whole configuration
		return nil, api.Errorf(api.Invalid, "Gemini's SDK does not take the key or the base URL")
	}
	return &translation{at.Model, client.Models}, nil
}

func (*translation) View(screen api.Resolution) api.Resolution {
	return translate.Fit(screen, largestView)
}

func (t *translation) Ask(ctx context.Context, request *model.Request) (*model.Reply, error) {
	rounds, err := translate.Rounds(request, pictures)
	if err != nil {
		return nil, err
	}
	var contents []*genai.Content
	for i, round := range rounds {
		if round.Reply != nil {
			said, err := replay(round)
			if err != nil {
				return nil, err
			}
			contents = append(contents, said)
		}
		contents = append(contents, userContents(round, i == len(rounds)-1)...)
	}
	response, err := t.generate(ctx, contents, t.settings(request))
	if err != nil {
		return nil, translate.Fault(err)
	}
	return read(response, request)
}

// generate keeps the SDK from ending the process, as it does when a field of an answer has another type.
func (t *translation) generate(ctx context.Context, contents []*genai.Content, config *genai.GenerateContentConfig) (_ *genai.GenerateContentResponse, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return t.models.GenerateContent(ctx, t.name, contents, config)
}

func (t *translation) settings(request *model.Request) *genai.GenerateContentConfig {
	config := &genai.GenerateContentConfig{ThinkingConfig: &genai.ThinkingConfig{IncludeThoughts: true}}
	if request.System != "" {
		config.SystemInstruction = genai.NewContentFromText(request.System, genai.RoleUser)
	}
	if !request.View.IsZero() {
		use := &genai.ComputerUse{Environment: genai.EnvironmentDesktop}
		if browserOnly.MatchString(t.name) {
			use.Environment = genai.EnvironmentBrowser
		}
		config.Tools = append(config.Tools, &genai.Tool{ComputerUse: use})
	}
	var functions []*genai.FunctionDeclaration
	for _, f := range request.Functions {
		functions = append(functions, &genai.FunctionDeclaration{Name: f.Name, Description: f.Description, ParametersJsonSchema: f.Parameters})
	}
	if len(functions) > 0 {
		config.Tools = append(config.Tools, &genai.Tool{FunctionDeclarations: functions})
	}
	return config
}

// replay returns a reply whole, with its signatures.
func replay(round translate.Round) (said *genai.Content, _ error) {
	if err := json.Unmarshal(round.Reply.Raw, &said); err != nil {
		return nil, fmt.Errorf("read a stored reply: %w", err)
	}
	results := round.Results
	for _, part := range said.Parts {
		if part.FunctionCall == nil || len(results) == 0 {
			continue
		}
		if results[0].Unanswered() {
			delete(part.FunctionCall.Args, safetyDecision)
		}
		results = results[1:]
	}
	return said, nil
}

// userContents has the function responses in a turn of their own. The pictures of
// plain functions come in the next, since 2.5 takes none in their responses.
func userContents(round translate.Round, latest bool) (contents []*genai.Content) {
	var responses, rest []*genai.Part
	show := func(text string, image *translate.Image) {
		if rest = append(rest, genai.NewPartFromText(text)); image != nil {
			rest = append(rest, genai.NewPartFromBytes(image.Data, image.MediaType))
		}
	}
	for _, result := range round.Results {
		responses = append(responses, &genai.Part{FunctionResponse: functionResponse(result, latest)})
		if result.Call.Computer == nil && result.Image != nil {
			show(result.Caption(), result.Image)
		}
	}
	for _, prompt := range round.Prompts {
		show(prompt.Words(), prompt.Image)
	}
	for _, parts := range [][]*genai.Part{responses, rest} {
		if len(parts) > 0 {
			contents = append(contents, genai.NewContentFromParts(parts, genai.RoleUser))
		}
	}
	return contents
}

func functionResponse(result *translate.Part, latest bool) *genai.FunctionResponse {
	fields := map[string]any{"output": result.Words()}
	if result.Failed {
		fields = map[string]any{"error": result.Words()}
	}
	if result.Call.Confirm != "" && result.Approved {
		fields["safety_acknowledgement"] = "true"
	}
	response := &genai.FunctionResponse{ID: result.Call.ID, Name: result.Call.Name, Response: fields}
	if result.Call.Computer == nil {
		return response
	}
	// The tool insists on a URL, and in the latest turn on a picture.
	fields["url"] = cmp.Or(result.URL, "about:blank")
	image := result.Image
	if image == nil && latest {
		image = translate.Blank()
	}
	if image != nil {
		response.Parts = append(response.Parts, genai.NewFunctionResponsePartFromBytes(image.Data, image.MediaType))
	}
	return response
}

// judge finds the delay, which Gemini gives in the body. It gives a short one even
// when the quota that is used up is a day's.
func judge(fault *model.Fault, body []byte) {
	var answer struct {
		Error struct {
			Details []struct {
				RetryDelay string
				Violations []struct{ QuotaID string }
			}
		}
	}
	_ = json.Unmarshal(body, &answer) // a gateway's has none of this
	for _, detail := range answer.Error.Details {
		if delay, err := time.ParseDuration(detail.RetryDelay); err == nil {
			fault.After = max(fault.After, delay)
		}
		for _, violation := range detail.Violations {
			fault.Passing = fault.Passing && !strings.Contains(violation.QuotaID, "PerDay")
		}
	}
}
