package build

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/shell"

	"github.com/fumehood/fumehood/api"
)

// maxExpansion bounds all that the words of one Dockerfile expand to.
const maxExpansion = 16 * api.MiB

// variables are values by name.
type variables map[string]string

// with returns v and a list of NAME=VALUE, which wins.
func (v variables) with(env []string) variables {
	all := variables{}
	maps.Copy(all, v)
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		all[name] = value
	}
	return all
}

// list returns NAME=VALUE, sorted.
func (v variables) list() (env []string) {
	for _, name := range v.Keys() {
		env = append(env, name+"="+v[name])
	}
	return env
}

// Get implements [shell.EnvGetter].
func (v variables) Get(name string) (string, bool) {
	value, set := v[name]
	return value, set
}

// Keys implements [shell.EnvGetter].
func (v variables) Keys() []string { return slices.Sorted(maps.Keys(v)) }

// declare gives each name of an ARG its value in scope: the caller's, or else its
// default, or else the global one. Defaults see env too.
func (p *plan) declare(c *instructions.ArgCommand, scope variables, env []string) (err error) {
	for _, arg := range c.Args {
		if value, given := p.given[arg.Key]; given {
			scope[arg.Key] = value
		} else if arg.Value != nil {
			if scope[arg.Key], err = p.word(*arg.Value, scope.with(env)); err != nil {
				return err
			}
		} else if value, global := p.globals[arg.Key]; global {
			scope[arg.Key] = value
		}
	}
	return nil
}

// An expander puts variables into words, within a budget: each of a few dozen
// lines could otherwise double what the daemon holds in memory.
type expander struct {
	escape rune
	spent  api.Size
}

// word also removes quotes.
func (e *expander) word(word string, scope variables) (string, error) {
	return e.expand(shell.NewLex(e.escape), word, scope)
}

// document is for the content of a heredoc.
func (e *expander) document(text string, scope variables) (string, error) {
	lex := shell.NewLex('\\')
	lex.SkipProcessQuotes = true
	return e.expand(lex, text, scope)
}

func (e *expander) expand(lex *shell.Lex, word string, scope variables) (string, error) {
	if mostOf(word, scope) > float64(maxExpansion-e.spent) {
		return "", api.Errorf(api.TooLarge, "the Dockerfile's variables may expand to more than %v", maxExpansion)
	}
	expanded, _, err := lex.ProcessWord(word, scope)
	if err != nil {
		return "", api.Errorf(api.Invalid, "%.200v", err)
	}
	e.spent += api.Size(len(expanded))
	return expanded, nil
}

// reference matches the start of $NAME and ${NAME}, and of ${NAME//OLD/NEW}.
var reference = regexp.MustCompile(`\$\{?(\p{Nd}+|[\pL\p{Nd}_]+|[-@*#?!])(//)?`)

// mostOf returns a length that a word's expansion cannot exceed.
func mostOf(word string, scope variables) float64 {
	length, repeats := float64(len(word)), 1.0
	for _, match := range reference.FindAllStringSubmatch(word, -1) {
		size := float64(len(scope[match[1]]))
		if length += size; match[2] != "" {
			repeats *= size + 1
		}
	}
	return length * repeats
}
