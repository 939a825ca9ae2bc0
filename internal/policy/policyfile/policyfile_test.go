package policyfile_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy/policyfile"
)

const cleanYAML = `version: 1
network:
  mode: proxy
  allow: [api.test, "@pip"]
  deny: ["*.ads.test"]
  ask: ["pay.test:8443"]
  add_hosts:
    db.test: 192.0.2.1
  secrets: [Key]
  ask_timeout: 90s
  rules:
    - action: allow
      host: up.test
      ports: [8080]
      methods: [POST]
      paths: [/V1/*]
      rate: 10/s
      max_upload: 2k
      inspect: true
    - action: mock
      host: mock.test
      response:
        status: 404
        headers: {X-A: "1"}
        body: |
          🙂
`

var clean = api.Policy{Version: 1, Network: api.NetworkPolicy{Mode: api.NetworkProxy, NetworkRules: api.NetworkRules{
	Allow: []string{"api.test", "@pip"}, Deny: []string{"*.ads.test"}, Ask: []string{"pay.test:8443"},
	AddHosts: map[string]string{"db.test": "192.0.2.1"}, Secrets: []string{"Key"}, AskTimeout: api.Duration(90 * time.Second),
	Rules: []api.Rule{
		{Action: api.Allow, Host: "up.test", Ports: []int{8080}, Methods: []string{"POST"}, Paths: []string{"/V1/*"}, Rate: "10/s", MaxUpload: 2 * api.KiB, Inspect: true},
		{Action: api.Mock, Host: "mock.test", Response: &api.MockResponse{Status: 404, Headers: map[string]string{"X-A": "1"}, Body: "🙂\n"}},
	},
}}}

func cleanJSON() string {
	text, _ := json.MarshalIndent(clean, "", "\t")
	return string(text)
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func asSaved() map[string]string {
	edited := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanYAML) }
	return map[string]string{
		"clean":           cleanYAML,
		"Notepad":         "\uFEFF" + edited("\n", "\r\n"),
		"PowerShell":      inUTF16(binary.LittleEndian, edited("\n", "\r\n")),
		"big-endian JSON": inUTF16(binary.BigEndian, cleanJSON()),
		"JSON with tabs":  strings.ReplaceAll(cleanJSON(), `": `, "\"\t:\t"),
		"JSON's escapes":  strings.NewReplacer("8080", "8080.0", "🙂", `\ud83d\ude42`, "/", `\/`).Replace(cleanJSON()),
		"a last comma":    strings.Replace(cleanJSON(), `"@pip"`, `"@pip",`, 1),
		"letter case":     edited("network", "Network", "mode: proxy", "MODE: Proxy", "n: mock", "n: MOCK", "POST", "post", ".test", ".Test", "@pip", "@PIP", "true", "Yes", "90s", "90S"),
		"other keys":      edited("add_hosts", "add-hosts", "max_upload", "maxUpload"),
		"pasted URLs":     edited("api.test", "https://user:pw@API.test/v1/x", "pay.test:8443", "https://pay.test:8443/", "up.test", "http://up.test./"),
		"no lists":        edited(`["*.ads.test"]`, `"*.ads.test"`, "[8080]", `"8080"`, "[POST]", "POST", "[Key]", "Key"),
		"markers":         "# note\n---\n$schema: ./policy.schema.json\n" + cleanYAML + "---\n# end\n",
		"merges":          edited("- action: allow", "- <<: &base {action: allow, host: base.test}", "- action: mock", "- action: mock\n      <<: [*base]"),
	}
}

func TestAFileAsSavedMeansWhatTheCleanOneMeans(t *testing.T) {
	for name, text := range asSaved() {
		if got, err := policyfile.Parse(name, []byte(text)); err != nil || !reflect.DeepEqual(got, clean) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAnEmptyFileIsAnEmptyPolicy(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "{}", "network:\n  allow:\n  # - api.test\n"} {
		if got, err := policyfile.Parse("p", []byte(text)); err != nil || !reflect.DeepEqual(got, api.Policy{}) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

const oneRule = "network:\n  rules:\n  - action: allow\n    host: a.test\n"

var faults = []struct {
	text string
	line int
	says string
}{
	{"network:\n  alow: [a.test]", 2, `unknown key "alow"; the nearest is "allow" |`},
	{"{\n\t\"network\": {\n\n\t\t\"denny\": []}}", 4, `the nearest is "deny"`},
	{"\nallow: [a.test]", 2, `"allow", which belongs under network |`},
	{"network:\n  methods: [GET]", 2, "belongs under network.rules |"},
	{"network:\n  version: 1", 2, "belongs at the top"},
	{oneRule + "    path: /a", 5, `the nearest is "paths"`},
	{"network:\n  deny: a.test\n  Deny: b.test", 3, "on line 2 too"},
	{"{\"network\": {},\n\"network\": {}}", 2, "on line 1 too"},
	{"network: {}\n---\nnetwork: {}", 2, "second document"},
	{"files: {}\nversion: 2", 2, "upgrade"},
	{"network:\n  allow:\n  - a.test\n  - @pip", 4, `write it as "@pip"`},
	{"network:\n  allow: [a.test, *.b.test]", 2, `write it as "*.b.test"`},
	{"network: {allow: [\"a.test\", @npm]}", 1, `write it as "@npm"`},
	{"network:\n  deny:\n  - *\n", 3, `write it as "*"`},
	{"network:\n  deny:\n  - a.test\n  - [2001:db8::1]:22\n", 4, `write it as "[2001:db8::1]:22"`},
	{"```yaml\nnetwork: {}\n```", 1, "Markdown"},
	{"// note\n{\n  \"network\": {}\n}", 1, "comments"},
	{"version:\u00a01\nnetwork: {}", 1, "no-break space"},
	{"network:\n\tallow: a.test", 2, "tabs"},
	{"network:\n  allow:\n  - !a.test\n", 3, "under deny"},
	{"network:\n  allow:\n  - a.test\n  - b.test:99999", 4, "port"},
	{"network:\n  allow:\n  - a.test\n  -\n", 4, ""},
	{"network:\n  allow:\n  - a.test: 443", 3, "quotes"},
	{"network:\n  mode: closed", 2, "not a network mode"},
	{"network: open", 1, "mode: proxy"},
	{"- a.test", 1, "a list"},
	{"network:\n  add_hosts:\n    a.test: 192.0.2.1\n    b.test: nowhere", 4, "not an IP address"},
	{"network:\n  secrets:\n  - A=hunter2", 3, `"A" is not`},
	{"network:\n  rules:\n  - action: allow", 3, "no host"},
	{oneRule + "    paths:\n    - /a\n    - b", 7, "path"},
	{oneRule + "    paths:\n    # - /a", 5, "empty"},
	{oneRule + "    ports: [0]", 5, "not a port"},
	{oneRule + "    rate: fast", 5, "not a rate"},
	{oneRule + "    max_upload: 0", 5, "download_only"},
	{oneRule + "    inspect: maybe", 5, "true or false"},
	{oneRule + "    response: {}", 3, "only a mock"},
	{"{\n\"network\": {\n\"mode\": \"open\"\n\"allow\": []}}", 4, "invalid character"},
	{"network:\n  # caf\xe9", 2, "UTF-8"},
	{"network: &a\n  <<: *a", 2, "nested"},
	{"\nfloor: gvisor", 2, "belongs under tiers |"},
	{"tiers: gvisor", 1, "floor: gvisor"},
	{"tiers:\n  floor:", 2, "empty"},
	{"tiers:\n  floor: auto", 2, "not a tier"},
	{"tiers:\n  tight_from: 0", 2, "above zero"},
	{"tiers:\n  microvm_from: 17", 2, "1 to 16"},
	{"tiers:\n  gvisor_from_distrust: -1", 2, "1 to 6"},
	{"tiers:\n  tight_limits:\n    cpus: 0,5", 3, "0.5"},
	{"tiers:\n  tight_limits:\n    cpus: NaN", 3, "at least"},
	{"tiers:\n  tools:\n    curl: 4", 3, "distrust: 3"},
	{"tiers:\n  tools:\n    curl:\n      distrust: 6", 4, "0 to 5"},
	{"tiers:\n  tools:\n    curl:\n      trust: 1", 4, `the nearest is "distrust"`},
	{"tiers:\n  tools:\n    /usr/bin/curl: {distrust: 4}", 3, "no folder"},
	{"tiers:\n  tools:\n    curl: {}\n    Curl: {}", 4, "on line 3 too"},
}

func TestFaultsNameTheirLine(t *testing.T) {
	for _, fault := range faults {
		_, err := policyfile.Parse("p.yaml", []byte(fault.text))
		if !errors.Is(err, api.Invalid) {
			t.Errorf("%q: %v", fault.text, err)
			continue
		}
		said := err.Error() + " | " + api.AsError(err).Hint
		if !strings.HasPrefix(said, fmt.Sprintf("p.yaml: line %d", fault.line)) || !strings.Contains(said, fault.says) || strings.Contains(said, "hunter2") {
			t.Errorf("%q: %s", fault.text, said)
		}
	}
}

func TestAliasesCannotBlowUp(t *testing.T) {
	wide := "network:\n  rules:\n  - &r {action: mock, host: a.test, response: {body: " + strings.Repeat("x", 1<<20) + "}}\n" + strings.Repeat("  - *r\n", 100)
	deep := "$schema:\n- &a0 {mode: open}\n"
	for i := range 12 {
		deep += fmt.Sprintf("- &a%d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, text := range []string{wide, deep + "network: *a12"} {
		if _, err := policyfile.Parse("p", []byte(text)); !errors.Is(err, api.TooLarge) || !strings.HasPrefix(err.Error(), "p: line ") {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range asSaved() {
		f.Add([]byte(text))
	}
	for _, fault := range faults {
		f.Add([]byte(fault.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := policyfile.Parse("p", data)
		if err != nil {
			if !errors.Is(err, api.Invalid) && !errors.Is(err, api.TooLarge) {
				t.Fatalf("the error has no code: %v", err)
			}
			return
		}
		first, _ := json.Marshal(parsed)
		again, err := policyfile.Parse("p", first)
		if second, _ := json.Marshal(again); err != nil || string(first) != string(second) {
			t.Fatalf("%s was read back as %s, %v", first, second, err)
		}
	})
}
