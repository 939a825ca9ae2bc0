package osworld

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestImportListsEveryFile(t *testing.T) {
	dir := t.TempDir()
	expect := func(fetch Fetch, want ...State) {
		t.Helper()
		entries, err := Import(t.Context(), "testdata/examples", dir, fetch)
		if err != nil || !slices.EqualFunc(entries, want, func(e Entry, state State) bool { return e.State == state }) {
			t.Fatalf("got %v and %v, want %v", entries, err, want)
		}
	}
	expect(nil, Exposed, Unsupported, Unsupported)
	expect(func(context.Context, string, io.Writer) error { return errors.New("cut") }, Exposed, Failed, Unsupported)
	if left, _ := os.ReadDir(filepath.Join(dir, "os")); len(left) != 1 {
		t.Errorf("a failed download left %v", left)
	}
	edited := filepath.Join(dir, "os/rename/task.yaml")
	if err := os.WriteFile(edited, []byte("edited"), 0o644); err != nil {
		t.Fatal(err)
	}
	expect(func(context.Context, string, io.Writer) error { return nil }, Exposed, Imported, Unsupported)
	if text, _ := os.ReadFile(edited); string(text) != "edited" {
		t.Errorf("a task was replaced with:\n%s", text)
	}
}

func TestUnsupportedSaysWhy(t *testing.T) {
	const plain = `"func": "exact_match", "result": {"type": "vm_command_line", "command": "ls"}, "expected": {"type": "rule", "rules": {"expected": ""}}`
	step := func(text string) string { return `"config": [` + text + `], "evaluator": {` + plain + `}` }
	evaluator := func(old, with string) string { return `"evaluator": {` + strings.Replace(plain, old, with, 1) + `}` }
	for text, want := range map[string]string{
		step(`{"type": "chrome_open_tabs", "parameters": {}}`):                                           `config: the step "chrome_open_tabs"`,
		step(`{"type": "upload_file", "parameters": {"files": [{"local_path": "a", "path": "b"}]}}`):     "upload_file",
		step(`{"type": "execute", "parameters": {"command": "ls", "until": {"returncode": 0}}}`):         "until",
		step(`{"type": "execute", "parameters": {"command": ["python", "-c", "pyautogui.write('a')"]}}`): "needs pyautogui",
		step(`{"type": "launch", "parameters": {}}`):                                                     "empty",
		step(`{"type": "activate_window", "parameters": {"window_name": "Terminal"}}`):                   "activate_window",
		evaluator(`"ls"`, `"gsettings list-schemas"`):                                                    "needs gsettings",
		evaluator("exact_match", "infeasible"):                                                           `evaluator: "infeasible"`,
		evaluator("vm_command_line", "vm_terminal_output"):                                               "vm_terminal_output",
		evaluator(`"exact_match"`, `["exact_match", "exact_match"]`):                                     `compares "" with ""`,
		evaluator(`{"expected": ""}`, `{}`):                                                              "rules of exact_match",
		evaluator(`"func"`, `"conj": "xor", "func"`):                                                     "xor",
		`"evaluator": {}`: "no evaluator",
		`"config": 1`:     "not a task's JSON",
	} {
		path := filepath.Join(t.TempDir(), "a.json")
		if err := os.WriteFile(path, []byte(`{"instruction": "Do it.", `+text+`}`), 0o644); err != nil {
			t.Fatal(err)
		}
		entries, err := Import(t.Context(), path, t.TempDir(), nil)
		if err != nil || len(entries) != 1 || entries[0].State != Unsupported || !strings.Contains(entries[0].Reason, want) {
			t.Errorf("%s\ngave %v and %v, want %q", text, entries, err, want)
		}
	}
}

func TestJudge(t *testing.T) {
	for _, c := range []struct{ metric, rules, gold, passes, fails string }{
		{"exact_match", `{"expected": "a\n"}`, "", "a\n", "a"},
		{"is_in_list", `{"expected": "b"}`, "", "abc", "ac"},
		{"match_in_list", `{"expected": ["a", "b"]}`, "", "b", "ab"},
		{"check_include_exclude", `{"include": ["a", "b"], "exclude": ["c"]}`, "", "ba", "abc"},
		{"check_list", `{"expect": ["^a\\d$"], "unexpect": ["x"]}`, "", "b\na1\n", "ba1\n"},
		{"check_json_settings", `{"expected": {"a": [1]}}`, "", `{"b": 2, "a": [1]}`, `{"a": [1]`},
		{"compare_text_file", "", "A b\n", " a\t\nB", "ab"},
		{"diff_text_file", "", "a\nb\n", "a\r\nb", "A\nb\n"},
	} {
		item := criterion{Metric: c.metric, Result: "result", Rules: json.RawMessage(c.rules), Expected: "gold", Options: map[string]any{"ignore_blanks": true, "ignore_case": true}}
		missing := item
		missing.Result = "missing"
		for _, trial := range []struct {
			criteria
			result string
			want   int
		}{
			{criteria{Any: true, Items: []criterion{missing, item}}, c.passes, 0},
			{criteria{Items: []criterion{item}}, c.fails, 1},
		} {
			dir := t.TempDir()
			text, _ := json.Marshal(trial.criteria)
			for name, content := range map[string]string{"criteria.json": string(text), "result": trial.result, "gold": c.gold} {
				if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			cmd := exec.CommandContext(t.Context(), "python3", "-c", judge)
			cmd.Dir = dir
			if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != trial.want {
				t.Errorf("%s on %q: %v, want %d\n%s", c.metric, trial.result, cmd.ProcessState, trial.want, output)
			}
		}
	}
}
