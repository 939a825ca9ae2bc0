package osworld

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// file is what is read of one of OSWorld's.
type file struct {
	ID, Instruction string
	Config          []action
	Evaluator       struct {
		Postconfig []action
		// These four go together by position.
		Func     several[string]
		Result   several[getter]
		Expected several[getter]
		Options  several[map[string]any]
		Conj     string
	}
}

// action is a step before the agent, or after it. Its type gives the form of its parameters.
type action struct {
	Type       string
	Parameters json.RawMessage
}

// getter says where a result, or what is expected of it, comes from.
type getter struct {
	Type    string
	Command command
	Path    several[string]
	Rules   json.RawMessage
}

// several is a list, or one by itself.
type several[T any] []T

func (s *several[T]) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		data = []byte("[" + string(data) + "]")
	}
	return json.Unmarshal(data, (*[]T)(s))
}

func (s several[T]) at(i int) (item T) {
	if i < len(s) {
		return s[i]
	}
	return item
}

// command is a script for sh, made of a string or of a list of words.
type command string

// placeholders are filled in as for OSWorld's own machine. Any password will do for sudo here.
var placeholders = strings.NewReplacer("{CLIENT_PASSWORD}", "password",
	"{SCREEN_WIDTH}", "1920", "{SCREEN_HEIGHT}", "1080", "{SCREEN_WIDTH_HALF}", "960", "{SCREEN_HEIGHT_HALF}", "540")

func (c *command) UnmarshalJSON(data []byte) error {
	var words several[string]
	if err := json.Unmarshal(data, &words); err != nil {
		return err
	}
	for i := range words {
		if words[i] = placeholders.Replace(words[i]); data[0] == '[' {
			words[i] = quoted(words[i])
		}
	}
	*c = command(strings.Join(words, " "))
	return nil
}

var plainWord = regexp.MustCompile(`^(~/)?[\w./:+,@%-]+$`)

// quoted makes one word for sh, in which a leading ~/ is still the home folder.
func quoted(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	if rest, atHome := strings.CutPrefix(word, "~/"); atHome {
		return "~/" + quoted(rest)
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
