// Another server, under `agentsentry run`. With the program's path this is the client; with no argument, the server.
import assert from "node:assert/strict";
import { hostname } from "node:os";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

const [, self, program] = process.argv;
if (program) {
  const client = new Client({ name: "test", version: "1" });
  const args = ["run", "--rm", "--hostname", "confined", "--", "node", self];
  await client.connect(new StdioClientTransport({ command: program, args, env: process.env }));
  assert.equal((await client.callTool({ name: "where" })).content[0].text, "confined");
  await client.close();
  console.log("passed");
} else {
  const server = new McpServer({ name: "other", version: "1" });
  server.registerTool("where", {}, () => ({ content: [{ type: "text", text: hostname() }] }));
  await server.connect(new StdioServerTransport());
}
