package cli

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/fumehood/fumehood/internal/textfile"
)

// parseEnvFile reads lines of NAME=VALUE, as shells and dotenv tools write them.
// A bare NAME takes its value from lookup. Nothing else does: "$HOME" stays as
// it is, so that no variable reaches a sandbox without being named.
//
// Errors name a line and never quote it, since it may hold a secret.
func parseEnvFile(data []byte, lookup func(string) (string, bool)) (map[string]string, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(text, "\n")

	env := map[string]string{}
	for i := 0; i < len(lines); i++ {
		line := strings.TrimLeftFunc(lines[i], unicode.IsSpace)
		if line == "" || line[0] == '#' {
			continue
		}
		name, rest, given := strings.Cut(line, "=")
		if words := strings.Fields(name); len(words) == 2 && words[0] == "export" {
			name = words[1]
		}
		if name = strings.TrimSpace(name); !isVariableName(name) {
			return nil, fmt.Errorf("line %d is not NAME=VALUE", i+1)
		}
		if !given {
			if value, set := lookup(name); set {
				env[name] = value
			}
			continue
		}
		value, extraLines, err := parseEnvValue(rest, lines[i+1:])
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		env[name] = value
		i += extraLines
	}
	return env, nil
}

// parseEnvValue reads what follows an equals sign. A quoted value may go on
// into the following lines, and says how many of them it took.
func parseEnvValue(text string, following []string) (value string, extraLines int, err error) {
	trimmed := strings.TrimLeftFunc(text, unicode.IsSpace)
	if trimmed == "" || (trimmed[0] != '"' && trimmed[0] != '\'') {
		return strings.TrimSpace(cutComment(text)), 0, nil
	}
	quote, line := trimmed[0], trimmed[1:]
	var unquoted strings.Builder
	for {
		if rest, closed := unquote(&unquoted, line, quote); closed {
			if strings.TrimSpace(cutComment(rest)) != "" {
				return "", 0, errors.New("text follows the closing quote")
			}
			return unquoted.String(), extraLines, nil
		}
		if extraLines == len(following) {
			return "", 0, errors.New("the quote is never closed")
		}
		unquoted.WriteByte('\n')
		line = following[extraLines]
		extraLines++
	}
}

// unquote copies line up to the closing quote, and returns what follows that.
func unquote(into *strings.Builder, line string, quote byte) (rest string, closed bool) {
	const escapes, meanings = `"\$nrt`, "\"\\$\n\r\t"
	for i := 0; i < len(line); i++ {
		c := line[i]
		if c == quote {
			return line[i+1:], true
		}
		if c == '\\' && quote == '"' && i+1 < len(line) {
			if n := strings.IndexByte(escapes, line[i+1]); n >= 0 {
				c = meanings[n]
				i++
			}
		}
		into.WriteByte(c)
	}
	return "", false
}

// cutComment drops a comment, which starts at a "#" that follows a blank.
func cutComment(text string) string {
	text, _, _ = strings.Cut(text, " #")
	text, _, _ = strings.Cut(text, "\t#")
	return text
}

func isVariableName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
	})
}
