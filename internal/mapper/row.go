package mapper

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// MaxRows bounds a batch, whose rows are all checked before the first runs.
const MaxRows = 1_000_000

// Row is one run of the command.
type Row struct {
	ID    string            `json:"-"`
	Input json.RawMessage   `json:"input"` // text, or any other value, which is passed as JSON
	Args  []string          `json:"args"`
	Env   map[string]string `json:"env"`
	Stdin string            `json:"stdin"`

	Image   string       `json:"image"`
	Timeout api.Duration `json:"timeout"`
	api.Limits
}

// Format is how rows are written.
type Format string

// The formats.
const (
	Lines     Format = "lines" // each line is an input
	JSONLines Format = "jsonl" // each line is a [Row]
)

// ReadRows passes over empty lines. A row with no id has its line's number.
func ReadRows(from io.Reader, format Format) (rows []Row, err error) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, int(api.MaxRequest))
	taken, number := map[string]int{}, 1
	for ; lines.Scan(); number++ {
		line := lines.Bytes()
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\uFEFF"))
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		row, err := parseRow(line, format)
		if err != nil {
			return nil, api.Errorf(api.Invalid, "line %d of the input: %v", number, err)
		}
		row.ID = cmp.Or(row.ID, strconv.Itoa(number))
		folded := strings.ToLower(row.ID) // as some file systems would
		if earlier, twice := taken[folded]; twice {
			return nil, api.Errorf(api.Invalid, "lines %d and %d of the input both have the id %s", earlier, number, row.ID)
		}
		if taken[folded], rows = number, append(rows, row); len(rows) > MaxRows {
			return nil, api.Errorf(api.TooLarge, "the input has more than %d rows", MaxRows).WithHint("split it")
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, api.Errorf(api.TooLarge, "line %d of the input is longer than %s", number, api.MaxRequest).WithHint("give the sandboxes large inputs with --mount")
	}
	return rows, lines.Err()
}

func parseRow(line []byte, format Format) (Row, error) {
	if !utf8.Valid(line) {
		return Row{}, errors.New("it is not UTF-8")
	}
	if format == Lines {
		input, err := json.Marshal(string(line))
		return Row{Input: input}, err
	}
	var parsed struct {
		Row
		ID json.RawMessage `json:"id"`
	}
	if !json.Valid(line) || bytes.TrimSpace(line)[0] != '{' {
		return Row{}, errors.New(`it is not one JSON object, such as {"input": "a"}`)
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil {
		return Row{}, errors.New(strings.TrimPrefix(err.Error(), "json: ") + `; a row's own data goes in "input"`)
	}
	if parsed.Row.ID = textOf(parsed.ID); parsed.ID != nil && !isFolderName(parsed.Row.ID) {
		return Row{}, errors.New("an id is up to 200 letters, digits, '.', '_' and '-', and does not start with '.'")
	}
	return parsed.Row, nil
}

func isFolderName(id string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return id != "" && len(id) <= 200 && id[0] != '.' && strings.Trim(id, allowed) == ""
}

// textOf returns a string's content, and any other value as it is written.
func textOf(value json.RawMessage) (text string) {
	if !bytes.HasPrefix(value, []byte(`"`)) || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// Channel is how an input reaches the command.
type Channel string

// The channels.
const (
	AsArgument Channel = "arg"
	AsVariable Channel = "env"
	AsStdin    Channel = "stdin"
)

// Placeholder is an argument that stands for the input. It counts only as a whole
// argument, since within one it could become part of a script.
const Placeholder = "{}"

// The variables of each command.
const (
	rowVariable   = "FUMEHOOD_ROW"
	inputVariable = "FUMEHOOD_INPUT"
)

func (b *Batch) commandOf(row *Row) api.Command {
	command := b.Command
	command.Timeout, command.Stdin = cmp.Or(row.Timeout, command.Timeout), row.Stdin
	command.Env = map[string]string{rowVariable: row.ID}
	maps.Copy(command.Env, row.Env)
	args := row.Args
	switch input := textOf(row.Input); {
	case row.Input == nil:
	case b.Channel == AsVariable:
		command.Env[inputVariable] = input
	case b.Channel == AsStdin:
		command.Stdin = input + "\n" + row.Stdin
	default:
		args = append([]string{input}, args...)
	}

	command.Argv = nil
	for _, arg := range b.Command.Argv {
		if arg == Placeholder {
			command.Argv = append(command.Argv, args...)
		} else {
			command.Argv = append(command.Argv, arg)
		}
	}
	if !slices.Contains(b.Command.Argv, Placeholder) {
		command.Argv = append(command.Argv, args...)
	}
	return command
}

func (b *Batch) specOf(row *Row) api.Spec {
	spec := b.Sandbox
	spec.Image, spec.Memory, spec.MemorySoft = cmp.Or(row.Image, spec.Image), cmp.Or(row.Memory, spec.Memory), cmp.Or(row.MemorySoft, spec.MemorySoft)
	spec.CPUs, spec.Pids = cmp.Or(row.CPUs, spec.CPUs), cmp.Or(row.Pids, spec.Pids)
	spec.IOWeight, spec.Disk = cmp.Or(row.IOWeight, spec.IOWeight), cmp.Or(row.Disk, spec.Disk)
	return spec
}

func (r *Row) hasOwnSandbox() bool { return r.Image != "" || r.Limits != api.Limits{} }

func (b *Batch) check(row *Row) error {
	command := b.commandOf(row)
	if err := policy.CheckCommand(&command); err != nil {
		return api.Errorf(api.Invalid, "row %s: %v", row.ID, err).WithHint("%s", api.AsError(err).Hint)
	}
	return nil
}

// digest tells whether a result is of this row. Limits are left out, since
// raising one is a usual reason to stop a batch and resume it.
func (b *Batch) digest(row *Row) string {
	command, hash := b.commandOf(row), sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{command.Argv, command.Env, command.Stdin, b.specOf(row).Image}) // they are all text
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
