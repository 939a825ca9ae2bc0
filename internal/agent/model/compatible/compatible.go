// Package compatible speaks to any server that has OpenAI's chat completions. The
// desktop is a few plain functions there.
package compatible

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

// Local models have small contexts, so these are modest.
var (
	largestView = api.Resolution{Width: 1280, Height: 800}
	pictures    = translate.Pictures{Latest: 3, Bytes: 4 << 20, LargestPNG: 1 << 20}
)

type (
	message = openai.ChatCompletionMessageParamUnion
	content = openai.ChatCompletionContentPartUnionParam
)

type translation struct {
	name    string
	service openai.ChatCompletionService
}

// New returns the model at an endpoint, which needs a base URL and no key.
func New(at model.Endpoint) (model.Model, error) {
	// A service, unlike a client, takes nothing from the environment.
	return &translation{at.Model, openai.NewChatCompletionService(option.WithBaseURL(at.BaseURL), option.WithAPIKey(at.Key),
		option.WithMaxRetries(0), option.WithHTTPClient(translate.Client(at.Key, nil)))}, nil
}

func (*translation) View(screen api.Resolution) api.Resolution {
	return translate.Fit(screen, largestView)
}

func (t *translation) Ask(ctx context.Context, request *model.Request) (*model.Reply, error) {
	rounds, err := translate.Rounds(request, pictures)
	if err != nil {
		return nil, err
	}
	system, functions := request.System, slices.Clone(request.Functions)
	if !request.View.IsZero() {
		system += fmt.Sprintf("\nThe screen is %s pixels, and (0, 0) is its top left corner.", request.View)
		for _, a := range actions {
			functions = append(functions, a.function())
		}
	}
	params := openai.ChatCompletionNewParams{Model: t.name, Messages: []message{openai.SystemMessage(system)}}
	for _, f := range functions {
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(
			openai.FunctionDefinitionParam{Name: f.Name, Description: openai.String(f.Description), Parameters: f.Parameters}))
	}
	for _, round := range rounds {
		params.Messages = append(params.Messages, messages(round)...)
	}
	var answer completion // and not the SDK's type, from which these servers stray
	if _, err := t.service.New(ctx, params, option.WithResponseBodyInto(&answer)); err != nil {
		return nil, translate.Fault(err)
	}
	return answer.read(request.View)
}

// messages has at most one from the user, since many models' templates refuse two
// in a row. It has the results' pictures, which a tool's message cannot.
func messages(round translate.Round) (all []message) {
	if round.Reply != nil {
		all = append(all, param.Override[message](round.Reply.Raw))
	}
	var texts []string
	var parts []content
	show := func(text string, image *translate.Image) {
		if parts = append(parts, openai.TextContentPart(text)); image != nil {
			parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: image.URL()}))
		}
	}
	for _, result := range round.Results {
		if all = append(all, openai.ToolMessage(result.Words(), result.Call.ID)); result.Image != nil {
			show(result.Caption(), result.Image)
		}
	}
	for _, prompt := range round.Prompts {
		texts = append(texts, prompt.Words())
		show(prompt.Words(), prompt.Image)
	}
	switch len(parts) {
	case 0:
		return all
	case len(texts): // a server without vision may take only a string
		return append(all, openai.UserMessage(strings.Join(texts, "\n\n")))
	}
	return append(all, openai.UserMessage(parts))
}
