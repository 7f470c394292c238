// Drives the server with the official SDK. The arguments are the command that starts the server.
import assert from "node:assert/strict";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const call = (name, values, options) => client.callTool({ name, arguments: values }, undefined, options);
const text = async (name, values) => (await call(name, values)).content[0].text;

const { tools } = await client.listTools();
assert.deepEqual(tools.map((tool) => tool.name), ["run_command", "read_file", "write_file", "list_files", "diff"]);

await call("write_file", { path: "src/hello.py", content: "print('héllo')\n" });
assert.equal(await text("run_command", { command: "python3 src/hello.py" }), "héllo\n");
assert.equal(await text("list_files", { path: "src" }), "hello.py\n");
assert.match(await text("diff", {}), /\+print\('héllo'\)/);

assert.equal((await call("run_command", { command: 7 })).isError, true);
assert.equal((await call("run_command", { command: "true", network: "host" })).isError, true);
await assert.rejects(call("apply", {}), { code: -32602 });
await assert.rejects(client.listPrompts(), { code: -32601 });

await assert.rejects(call("run_command", { command: "sleep 600" }, { signal: AbortSignal.timeout(300) }));
assert.equal(await text("run_command", { command: "while pgrep -x sleep >/dev/null; do :; done; echo gone" }), "gone\n");

await client.ping();
await client.close();
console.log("passed");
