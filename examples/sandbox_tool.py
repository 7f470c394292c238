"""A shell tool for an agent framework. With LangChain: `tools = [langchain_core.tools.tool(run_in_sandbox)]`."""

import json
import subprocess
import sys
import tempfile

LIMITS = ["--memory", "512m", "--cpus", "1", "--timeout", "30s", "--output-limit", "64k"]


def run_in_sandbox(command: str) -> str:
    """Run a shell command in the project's folder, with no network. Files last from one call to the next."""
    with tempfile.NamedTemporaryFile("r") as report:
        done = subprocess.run(
            ["agentsentry", "run", "--quiet", *LIMITS, "--result", report.name, "--", "bash", "-c", command],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        result = json.loads(report.read() or '{"reason": "error", "denials": []}')
    notes = [f"denied: {denial['operation']} {denial['target']} (the user can allow it with {denial['hint']})"
             for denial in result["denials"]]
    if done.returncode:
        notes.append(f"{result['reason']}, status {done.returncode}")
    return done.stdout + "".join(f"[{note}]\n" for note in notes)


if __name__ == "__main__":
    print(run_in_sandbox(sys.argv[1]), end="")
