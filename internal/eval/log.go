package eval

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"unicode"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

// maxOutput is how much of one command's output the log gets.
const maxOutput = int(256 * api.KiB)

// Log tells a person what happened in a run.
type Log struct {
	file *os.File
	err  error // the first
}

func createLog(path string) (*Log, error) {
	file, err := os.Create(path)
	return &Log{file: file}, err
}

// Linef adds a line, in which nothing can drive the terminal that shows it.
func (l *Log) Linef(format string, args ...any) {
	_, err := fmt.Fprintln(l.file, strings.Map(harmless, fmt.Sprintf(format, args...)))
	l.err = cmp.Or(l.err, err)
}

// Output adds what a program printed, indented so that it cannot pass for a line of the log's.
func (l *Log) Output(text string) {
	if text = strings.TrimRight(tool.Cut(text, maxOutput), "\n"); text != "" {
		l.Linef("    %s", strings.ReplaceAll(text, "\n", "\n    "))
	}
}

func (l *Log) result(result api.Result) {
	l.Output(tool.WithDenials(tool.Lines(result.Stdout, result.Stderr), result.Denials))
}

// Close reports whether all was written.
func (l *Log) Close() error { return cmp.Or(l.err, l.file.Close()) }

func harmless(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}

// lastWords is the end of some output, which is where a program says what went wrong.
func lastWords(output string) string {
	output = strings.TrimSpace(output)
	return fmt.Sprintf("%.200s", output[strings.LastIndexByte(output, '\n')+1:])
}

// exited words the end of a command that did not succeed.
func exited(what string, code int, output string) string {
	return strings.TrimSuffix(fmt.Sprintf("%s exited with %d: %s", what, code, lastWords(output)), ": ")
}

// tail keeps the end of a stream.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-maxOutput):]
	return len(data), nil
}

func (t *tail) String() string { return string(t.kept) }
