// Lends a test the official client: relay.mjs URL TOKEN, or relay.mjs PROGRAM ARG...
// It prints the tools, and then a line for each call on its input. The line "cancel" ends the latest.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [server, ...args] = process.argv.slice(2);
const transport = server.startsWith("http")
  ? new StreamableHTTPClientTransport(new URL(server), { requestInit: { headers: { Authorization: `Bearer ${args[0]}` } } })
  : new StdioClientTransport({ command: server, args, env: process.env });
const client = new Client({ name: "relay", version: "1" });
const print = (value) => console.log(JSON.stringify(value));
const patience = { timeout: 600_000 };

await client.connect(transport, patience);
print(await client.listTools({}, patience));
let latest;
for await (const line of createInterface({ input: process.stdin })) {
  if (line === "cancel") {
    latest.abort();
    continue;
  }
  latest = new AbortController();
  client
    .callTool(JSON.parse(line), undefined, { ...patience, signal: latest.signal, onprogress: ({ message }) => console.error(`progress: ${message}`) })
    .then(print, (error) => print({ isError: true, content: [{ type: "text", text: error.message }] }));
}
await client.close();
