package browser

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

//go:embed json.js
var jsonScript string

// remoteObject is a JavaScript value.
type remoteObject struct {
	ObjectID, Description, UnserializableValue string
	Value                                      json.RawMessage
}

// unparsed is the error of a script of which nothing has run.
type unparsed struct{ error }

func (u unparsed) Unwrap() error { return u.error }

// run carries out a command that runs script.
func run(ctx context.Context, session devtools.Session, method string, p params) (remoteObject, error) {
	var reply struct {
		Result           remoteObject
		ExceptionDetails *struct {
			Text      string
			Exception remoteObject
		}
	}
	if err := session.Call(ctx, method, p, &reply); err != nil {
		return remoteObject{}, err
	}
	if thrown := reply.ExceptionDetails; thrown != nil {
		what := cmp.Or(thrown.Exception.Description, string(thrown.Exception.Value), thrown.Text)
		err := api.Errorf(api.PageFailed, "the script threw %.2000s", what)
		if strings.HasPrefix(what, "SyntaxError: ") && thrown.Text == "Uncaught" && !strings.Contains(what, "\n    at ") {
			return remoteObject{}, unparsed{err}
		}
		return remoteObject{}, err
	}
	return reply.Result, nil
}

func (a *action) eval(ctx context.Context) error {
	value, err := a.tab.evaluate(ctx, a.Script)
	if err == nil {
		a.result.Value, err = asJSON(ctx, a.tab.session, value)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return obstacle("the script did not finish")
	case refused(err):
		return api.Errorf(api.PageFailed, "the script did not finish: %v", err)
	case len(a.result.Value) > int(api.MaxText):
		return api.Errorf(api.TooLarge, "the script's value has more than %s of JSON", api.MaxText).WithHint("return a part of it")
	}
	return err
}

// evaluate runs a script as the console does: it may await, declare a name again,
// or be an object. It may also return.
func (t *tab) evaluate(ctx context.Context, script string) (value remoteObject, err error) {
	readings := []string{script, "(async () => {" + script + "\n})()"}
	if trimmed := strings.TrimSpace(script); strings.HasPrefix(trimmed, "{") && strings.HasSuffix(trimmed, "}") {
		readings = append([]string{"(" + script + ")"}, readings...)
	}
	var first error
	for _, reading := range readings {
		value, err = run(ctx, t.session, "Runtime.evaluate", params{"expression": reading, "replMode": true, "awaitPromise": true, "userGesture": true})
		if _, ok := errors.AsType[unparsed](err); !ok {
			return value, err
		}
		first = cmp.Or(first, err)
	}
	return value, first
}

// asJSON gives what JSON cannot hold as text, and undefined as null.
func asJSON(ctx context.Context, session devtools.Session, value remoteObject) (json.RawMessage, error) {
	switch {
	case value.UnserializableValue == "-0":
		return json.RawMessage("0"), nil
	case value.UnserializableValue != "": // NaN, an infinity or a BigInt
		return json.Marshal(strings.TrimSuffix(value.UnserializableValue, "n"))
	case value.ObjectID == "" && value.Value == nil:
		return json.RawMessage("null"), nil
	case value.ObjectID == "":
		return unescaped(value.Value)
	}
	defer session.Post("Runtime.releaseObject", params{"objectId": value.ObjectID})
	encoded, err := run(ctx, session, "Runtime.callFunctionOn", params{
		"functionDeclaration": jsonScript, "objectId": value.ObjectID, "arguments": []params{{"value": int(api.MaxText) + 1}},
		"awaitPromise": true, "returnByValue": true,
	})
	if err != nil {
		return nil, err
	}
	var text string
	if json.Unmarshal(encoded.Value, &text) != nil || len(text) <= int(api.MaxText) && !json.Valid([]byte(text)) {
		return nil, api.Errorf(api.PageFailed, "the page has replaced JSON.stringify with something else")
	}
	return json.RawMessage(text), nil
}

// unescaped spells out what is not ASCII, all of which Chromium escapes.
func unescaped(primitive json.RawMessage) (json.RawMessage, error) {
	var value any
	if err := json.Unmarshal(primitive, &value); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}
