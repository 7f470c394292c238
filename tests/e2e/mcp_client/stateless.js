// Drives the server with the official client for revision 2026-07-28. The arguments are the command that starts it.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
assert.equal((await client.listTools()).tools.length, 5);

const { content } = await client.callTool({ name: "run_command", arguments: { command: "echo 🙂".slice(0, -1) } });
assert.equal(content[0].text, "\ufffd\n");

const subscription = await client.listen({ toolsListChanged: true });
assert.equal(await subscription.closed, "graceful");

await client.close();
console.log("passed");
