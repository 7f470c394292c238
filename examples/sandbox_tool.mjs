// A shell tool for an agent framework. With LangChain.js:
//   tool(({ command }) => runInSandbox(command), { name: "shell", schema: z.object({ command: z.string() }) })
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const LIMITS = ["--memory", "512m", "--cpus", "1", "--timeout", "30s", "--output-limit", "64k"];

/**
 * The fields of --result that are used here.
 * @typedef {{ reason: string, denials: { operation: string, target: string, hint: string }[] }} Result
 */

/**
 * Runs a shell command in the project's folder, with no network. Files last from one call to the next.
 * @param {string} command
 * @returns {Promise<string>} its output, then a line for each refusal and for a failure
 */
export async function runInSandbox(command) {
  const folder = await mkdtemp(join(tmpdir(), "sandbox-"));
  const report = join(folder, "result.json");
  try {
    const flags = ["--quiet", ...LIMITS, "--result", report];
    const child = spawn("agentsentry", ["run", ...flags, "--", "bash", "-c", command], { stdio: ["ignore", "pipe", "pipe"] });
    /** @type {Buffer[]} */
    const output = [];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
    const [status] = await once(child, "close");

    /** @type {Result} */
    const result = JSON.parse(await readFile(report, "utf8"));
    const notes = result.denials.map(
      (denial) => `denied: ${denial.operation} ${denial.target} (the user can allow it with ${denial.hint})`,
    );
    if (status) notes.push(`${result.reason}, status ${status}`);
    return Buffer.concat(output).toString() + notes.map((note) => `[${note}]\n`).join("");
  } finally {
    await rm(folder, { recursive: true });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) process.stdout.write(await runInSandbox(process.argv[2]));
