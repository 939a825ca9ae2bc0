package e2e

import (
	"encoding/json"
	"image"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// mcpClient is npm's client, connected to "fumehood mcp".
type mcpClient struct {
	cli
	relay  *call
	server *call // over HTTP
	label  string
	tools  []string
	read   int // lines of the relay's output
}

type toolArgs map[string]any

// toolResult is what a model would see.
type toolResult struct {
	Text     string
	Pictures []image.Image
	Failed   bool
}

// mcpOnStdio has the client start the server, as most do.
func (c cli) mcpOnStdio(flags ...string) *mcpClient {
	c.t.Helper()
	m, args := c.newMCPClient(flags)
	return m.connect(append([]string{filepath.Join(programs, "fumehood")}, args...)...)
}

func (c cli) mcpOnHTTP(flags ...string) *mcpClient {
	c.t.Helper()
	m, args := c.newMCPClient(flags)
	m.server = c.start(append(args, "--listen", "0")...)
	m.server.await("/mcp\n")
	return m.connect(strings.Fields(m.server.stdout.String())...)
}

// newMCPClient labels the server's sandbox, so that the test can find it.
func (c cli) newMCPClient(flags []string) (_ *mcpClient, args []string) {
	m := &mcpClient{cli: c, label: "test=" + ownPort()}
	c.t.Cleanup(func() {
		m.end()
		c.ok("rm", "-f", "--label", m.label)
	})
	if len(flags) == 0 || flags[0] != "--sandbox" {
		flags = append(flags, "--label", m.label)
	}
	return m, words("mcp", flags...)
}

func (m *mcpClient) connect(args ...string) *mcpClient {
	m.t.Helper()
	script, err := filepath.Abs("testdata/mcp/relay.mjs")
	must(m.t, err)
	m.relay = m.prepare(append([]string{script}, args...)...)
	m.relay.Path, err = exec.LookPath("node")
	must(m.t, err)
	m.relay.input, err = m.relay.StdinPipe()
	must(m.t, err)
	m.relay.begin()
	for _, tool := range decode[struct{ Tools []struct{ Name string } }](m.t, m.nextLine()).Tools {
		m.tools = append(m.tools, tool.Name)
	}
	return m
}

func (m *mcpClient) nextLine() string {
	m.t.Helper()
	came := func() bool { return strings.Count(m.relay.stdout.String(), "\n") > m.read }
	if waitFor(func() bool { return came() || m.relay.hasEnded() }); !came() {
		m.t.Fatalf("the client has no answer:\n%s", m.log())
	}
	m.read++
	return strings.Split(m.relay.stdout.String(), "\n")[m.read-1]
}

// log is what the server and the client have written on stderr.
func (m *mcpClient) log() string {
	if m.server == nil {
		return m.relay.stderr.String()
	}
	return m.server.stderr.String() + m.relay.stderr.String()
}

// begin makes a call, whose result is for answer to get.
func (m *mcpClient) begin(tool string, args toolArgs) {
	m.t.Helper()
	line, err := json.Marshal(map[string]any{"name": tool, "arguments": args})
	must(m.t, err)
	m.relay.send(string(line) + "\n")
}

func (m *mcpClient) answer() toolResult {
	m.t.Helper()
	raw := decode[struct {
		IsError bool
		Content []struct {
			Type, Text, MIMEType string
			Data                 []byte
		}
	}](m.t, m.nextLine())
	result := toolResult{Failed: raw.IsError}
	for _, content := range raw.Content {
		if result.Text += content.Text; content.Type == "image" {
			equal(m.t, content.MIMEType, "image/png")
			result.Pictures = append(result.Pictures, pictureOf(m.t, string(content.Data)))
		}
	}
	return result
}

// gives makes a call that must succeed, with the words in its text.
func (m *mcpClient) gives(tool string, args toolArgs, words ...string) toolResult {
	m.t.Helper()
	m.begin(tool, args)
	result := m.answer()
	if result.Failed {
		m.t.Fatalf("%s %.200v failed: %.2000s", tool, args, result.Text)
	}
	mentions(m.t, result.Text, words...)
	return result
}

func (m *mcpClient) fails(tool string, args toolArgs, words ...string) {
	m.t.Helper()
	m.begin(tool, args)
	result := m.answer()
	if !result.Failed {
		m.t.Errorf("%s %.200v did not fail: %.2000s", tool, args, result.Text)
	}
	mentions(m.t, result.Text, words...)
}

func (m *mcpClient) sandboxes() []api.Sandbox {
	m.t.Helper()
	found, err := m.client.List(m.t.Context(), m.label)
	must(m.t, err)
	return found
}

func (m *mcpClient) sandbox() box {
	m.t.Helper()
	found := m.sandboxes()
	if len(found) != 1 {
		m.t.Fatalf("the server has %d sandboxes", len(found))
	}
	return m.box(found[0].ID)
}

// end closes the client, and then the server if that did not.
func (m *mcpClient) end() {
	if m.relay != nil {
		m.relay.input.Close()
		m.relay.wait()
	}
	if m.server != nil {
		_ = m.server.Process.Signal(os.Interrupt) // it may have ended
		m.server.wait()
	}
}
