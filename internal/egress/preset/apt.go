package preset

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/internal/policy"
)

// aptConfig has apt stay root, since a sandbox may have no other user to become.
// It also keeps apt from asking for SRV records, which a sandbox is never given.
const aptConfig = `Dir::Etc::sourcelist "` + posted + `apt.list";
APT::Sandbox::User "root";
Acquire::EnableSrvRecords "false";
`

// aptOptions are those of a source that hold inside as they do here.
var aptOptions = []string{"trusted", "allow-insecure", "allow-weak", "check-valid-until", "check-date"}

// aptSource is one line of a sources.list.
type aptSource struct {
	kind, uri, suite string
	entry            string // FILE:N, where it is written
}

func apt(ctx context.Context) (policy.Preset, error) {
	c := client{preset: "@apt", name: "apt"}
	targets, err := c.ask(ctx, "apt-get", "indextargets", "--no-release-info")
	if err != nil {
		return policy.Preset{}, err
	}
	keys, err := newAptKeys(ctx, c)
	if err != nil {
		return policy.Preset{}, err
	}
	var sources []aptSource
	components, architectures := map[aptSource][]string{}, map[aptSource][]string{}
	for _, target := range stanzas(string(targets)) {
		s := aptSource{kind: target["target-of"], uri: target["repo-uri"], suite: target["release"], entry: target["sourcesentry"]}
		sources = including(sources, s)
		components[s] = including(components[s], target["component"])
		if architecture := target["architecture"]; architecture != "all" && architecture != "source" {
			architectures[s] = including(architectures[s], architecture)
		}
	}

	var servers mirrors
	var list strings.Builder
	for _, s := range sources {
		uri, ok := servers.add(firstMirror(s.uri))
		if !ok {
			continue
		}
		written := sourceOptions(s.entry)
		var options []string
		add := func(name, value string) {
			if value != "" {
				options = append(options, name+"="+value)
			}
		}
		add("arch", strings.Join(architectures[s], ","))
		add("signed-by", keys.lend(written["signed-by"]))
		for _, name := range aptOptions {
			add(name, written[name])
		}
		words := []string{s.kind, uri, s.suite}
		if len(options) > 0 {
			words = slices.Insert(words, 1, "["+strings.Join(options, " ")+"]")
		}
		fmt.Fprintln(&list, strings.Join(append(words, components[s]...), " "))
	}
	if len(servers) == 0 {
		return policy.Preset{}, c.noServer()
	}
	preset := servers.preset(nil)
	preset.AptConfig, preset.Files = aptConfig, keys.files
	preset.Files["apt.list"] = list.String()
	return preset, nil
}

// including adds an item that is new and not zero.
func including[T comparable](items []T, item T) []T {
	var zero T
	if item == zero || slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

// firstMirror follows a source that is a local list of mirrors.
func firstMirror(uri string) string {
	path, listed := strings.CutPrefix(uri, "mirror+file:")
	if !listed {
		return uri
	}
	list, _ := os.ReadFile(strings.TrimSuffix(path, "/")) // apt could not use it either
	for line := range strings.Lines(string(list)) {
		if strings.HasPrefix(line, "http") {
			return strings.Fields(line)[0]
		}
	}
	return ""
}

// sourceOptions reads what apt does not tell of a source. The number in entry
// is that of a line, or in a ".sources" file that of a stanza. Without options
// a source is held to the machine's own keys, so a failure trusts no more.
func sourceOptions(entry string) map[string]string {
	colon := strings.LastIndexByte(entry, ':')
	number, err := strconv.Atoi(entry[colon+1:])
	if err != nil || colon < 0 || number < 1 {
		return nil
	}
	data, _ := os.ReadFile(entry[:colon])
	if strings.HasSuffix(entry[:colon], ".sources") {
		if all := stanzas(string(data)); number <= len(all) {
			return all[number-1]
		}
		return nil
	}
	lines := strings.Split(string(data), "\n")
	if number > len(lines) {
		return nil
	}
	line, _, _ := strings.Cut(lines[number-1], "#")
	_, bracketed, _ := strings.Cut(line, "[")
	bracketed, _, _ = strings.Cut(bracketed, "]")
	options := map[string]string{}
	for option := range strings.FieldsSeq(bracketed) {
		name, value, _ := strings.Cut(option, "=")
		options[name] = value
	}
	return options
}

// stanzas reads Debian's control format, and puts the fields' names in lower case.
func stanzas(text string) (all []map[string]string) {
	var field string // the latest of the stanza that is open
	for line := range strings.Lines(text) {
		switch content := strings.TrimSpace(line); {
		case line[0] == '#':
		case content == "":
			field = ""
		case line[0] == ' ' || line[0] == '\t':
			if field != "" {
				all[len(all)-1][field] = strings.TrimSpace(all[len(all)-1][field] + "\n" + content)
			}
		default:
			if field == "" {
				all = append(all, map[string]string{})
			}
			name, value, _ := strings.Cut(content, ":")
			field = strings.ToLower(name)
			all[len(all)-1][field] = strings.TrimSpace(value)
		}
	}
	return all
}
