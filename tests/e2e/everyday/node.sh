# shellcheck shell=bash
node -e '
const { Worker } = require("worker_threads"), fs = require("fs"), { execFileSync } = require("child_process");
new Worker("require(`worker_threads`).parentPort.postMessage(42)", { eval: true }).on("message", async (value) => {
    await fs.promises.writeFile("answer", String(value));
    console.log(String(execFileSync("cat", ["answer"])));
});' | grep -x 42
