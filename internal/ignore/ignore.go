// Package ignore matches paths against patterns as .gitignore has them.
package ignore

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fumehood/fumehood/api"
)

// Rules are the patterns of one file, for paths relative to its folder.
type Rules []rule

type rule struct {
	glob       string
	literal    bool // the glob matches only itself
	anchored   bool // it is for the whole path, and not for the last name
	negated    bool
	folderOnly bool
}

// Parse reads a .gitignore file. As in git, a malformed pattern matches nothing.
func Parse(text string) Rules {
	var rules Rules
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		if strings.HasPrefix(line, "#") {
			continue
		}
		if r, ok := parseRule(line); ok {
			rules = append(rules, r)
		}
	}
	return rules
}

// dialect turns what git means by a glob into what doublestar does.
var dialect = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:alnum:]", "0-9A-Za-z", "[:alpha:]", "A-Za-z", "[:blank:]", " \t", "[:cntrl:]", "\x01-\x1f\x7f", "[:digit:]", "0-9",
	"[:graph:]", `\!-~`, "[:lower:]", "a-z", "[:print:]", " -~", "[:punct:]", "\\!-/:-@\\[-`\\{-~", "[:space:]", " \t-\r",
	"[:upper:]", "A-Z", "[:xdigit:]", "0-9A-Fa-f")

func parseRule(line string) (r rule, ok bool) {
	for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
		line = line[:len(line)-1]
	}
	line, r.negated = strings.CutPrefix(line, "!")
	line, r.folderOnly = strings.CutSuffix(line, "/")
	r.anchored = strings.Contains(line, "/")
	r.glob = strings.TrimPrefix(line, "/")
	if r.literal = !strings.ContainsAny(r.glob, `*?[\`); r.literal {
		return r, r.glob != ""
	}
	if r.glob = dialect.Replace(r.glob); strings.HasSuffix(r.glob, "/**") {
		r.glob += "/*" // what is in a folder, and not the folder
	}
	return r, doublestar.ValidatePattern(r.glob)
}

// Match gives the verdict of the last rule that matches a path, if one does.
// The folders above the path are the caller's business.
func (rules Rules) Match(relative string, folder bool) (ignored, matched bool) {
	name := path.Base(relative)
	for _, r := range slices.Backward(rules) {
		subject := name
		if r.anchored {
			subject = relative
		}
		if (folder || !r.folderOnly) && r.matches(subject) {
			return !r.negated, true
		}
	}
	return false, false
}

func (r rule) matches(subject string) bool {
	if r.literal {
		return r.glob == subject
	}
	return doublestar.MatchUnvalidated(r.glob, subject)
}

// Compile returns a function that reports whether patterns match a path, or a folder
// above it. They keep things secret, so one that could never match is refused.
func Compile(patterns []string) (func(relative string, folder bool) bool, error) {
	var rules Rules
	for _, pattern := range patterns {
		spelled := pattern
		if strings.HasPrefix(pattern, "./") {
			spelled = pattern[1:]
		}
		r, ok := parseRule(spelled)
		if !ok || slices.ContainsFunc(strings.Split(r.glob, "/"), func(name string) bool { return name == "" || name == "." || name == ".." }) {
			return nil, api.Errorf(api.Invalid, "%.80q is not a pattern of paths within a mount", pattern).
				WithHint("write it as a line of .gitignore, such as '.env', '*.pem' or '/config/secrets/'")
		}
		rules = append(rules, r)
	}
	return func(relative string, folder bool) bool {
		for ; relative != "." && relative != "/" && relative != ""; relative, folder = path.Dir(relative), true {
			if ignored, _ := rules.Match(relative, folder); ignored {
				return true
			}
		}
		return false
	}, nil
}
