package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/fumehood/fumehood/api"
)

func TestMCPSandboxComesBackAndGoesWithAKilledServerAsRoot(t *testing.T) {
	t.Parallel()
	m := shared.cli(t).mcpOnHTTP("--tools", "shell")
	m.gives("exec", toolArgs{"command": "echo mine >a"})
	first := m.sandbox()
	equal(t, first.status().ExpiresAt.IsZero(), false)
	m.ok("stop", first.id)
	m.gives("exec", toolArgs{"command": "cat a"}, "started again", "mine")
	m.ok("pause", first.id)
	m.fails("exec", toolArgs{"command": "true"}, "paused")
	m.ok("rm", first.id)
	m.fails("exec", toolArgs{"command": "cat a"}, "this is a new one", "No such file")

	second, fork := m.sandbox(), m.line("fork", m.sandbox().id)
	m.server.signal(os.Kill)
	m.forgets(t, second.id)
	equal(t, m.sandbox().id, fork)
}

func TestMCPKeepsWhatItShouldAsRoot(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	cow := words("--tools shell --mount", folderOf(t, map[string]string{"a": "one", ".git/index": "old"})+":/workspace:cow")

	idle := fh.mcpOnHTTP(cow...)
	idle.gives("exec", toolArgs{"command": "echo new >.git/index; touch /tmp/x"})
	idle.end()
	equal(t, len(idle.sandboxes()), 0)

	har := filepath.Join(t.TempDir(), "traffic.har")
	worked := fh.mcpOnHTTP(append(cow, "--record", har)...)
	worked.gives("exec", toolArgs{"command": "echo two >a"})
	worked.end()
	kept := worked.sandbox().status()
	equal(t, []any{kept.State, kept.ExpiresAt.IsZero(), worked.server.wait().Code}, []any{api.Stopped, true, 0})
	mentions(t, worked.log(), "fumehood apply "+kept.ID)
	mentions(t, contentOf(t, har), `"entries"`)

	asked := fh.mcpOnStdio("--tools", "shell", "--keep-sandbox")
	asked.gives("exec", toolArgs{"command": "echo mine >a"})
	asked.end()
	lent := fh.mcpOnStdio("--sandbox", asked.sandbox().id)
	equal(t, slices.Contains(lent.tools, "desktop"), false)
	lent.gives("read_file", toolArgs{"path": "a"}, "mine")
	lent.end()
	equal(t, asked.sandbox().status().State, api.Running)

	fh.refuses(words("mcp --tools desktop --sandbox", asked.sandbox().id), "no desktop")
	fh.refuses(words("mcp --sandbox x --allow a.test"), "--allow is for a new sandbox")
	fh.refuses(words("mcp --sandbox nonesuch"), "nonesuch")
	fh.refuses(words("mcp --tools shel"), "shel", "choose from shell")
	fh.refuses(words("mcp --listen 0.0.0.0:0"), "beyond loopback")
	fh.with("FUMEHOOD_MCP_TOKEN=short").refuses(words("mcp --listen 0"), "at least 16")
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestMCPOverHTTPIsGuardedAndSharedAsRoot(t *testing.T) {
	t.Parallel()
	m := shared.cli(t).mcpOnHTTP("--tools", "shell")
	url, token, _ := strings.Cut(strings.TrimSpace(m.server.stdout.String()), "\n")
	mentions(t, url, "http://127.0.0.1:")
	for header, want := range map[string]int{"Authorization: Bearer wrong": 401, "Host: rebound.test": 403, "Origin: http://page.test": 403} {
		equal(t, request(t, http.DefaultTransport, http.MethodPost, url, "{}", "Authorization: Bearer "+token, header).Status, want)
	}

	// Go's client speaks the newest protocol, which has no sessions.
	m.gives("exec", toolArgs{"command": "echo shared >a"})
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).
		Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}, nil)
	must(t, err)
	defer session.Close()
	equal(t, session.InitializeResult().ProtocolVersion, "2026-07-28")
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "exec", Arguments: toolArgs{"command": "cat a"}})
	must(t, err)
	mentions(t, result.Content[0].(*sdk.TextContent).Text, "shared")
}
