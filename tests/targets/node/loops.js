// Usage: node loops.js WORK [PENDING]
// Does some work in a callback, in an event loop that has something else to do.
const { execSync } = require("child_process");
const fs = require("fs");
const net = require("net");

const pending = {
  nothing() {},
  timer() { setInterval(() => {}, 10); },
  server() { net.createServer().listen("server.sock"); },
  // Neither of these is late for anything that the program waits for.
  patient() {
    setTimeout(() => {}, 1e8);
    net.createServer().listen("server.sock").unref();
  },
};

const work = {
  exec() { execSync("exec cat", { stdio: [0, "pipe", "pipe"] }); },
  read() { fs.readSync(0, Buffer.alloc(1)); },
  spin() { for (;;); },
  match() { for (const text of ["a", "b", "a".repeat(60) + "!"]) /^(\w+\s?)+$|hunter2/.test(text); },
  // The loop is never idle, but polls all the time.
  turns() {
    for (const end = Date.now() + 20; Date.now() < end;);
    setImmediate(work.turns);
  },
  // The call goes through WebAssembly: (func (export "run") (call $imported))
  wasm() {
    const bytes = Buffer.from("0061736d01000000010401600000020701016d01660000030201000707010372756e" +
      "00010a0601040010000b", "hex");
    new WebAssembly.Instance(new WebAssembly.Module(bytes), { m: { f: work.read } }).exports.run();
  },
  // A package's worker waits for jobs.
  worker() {
    fs.mkdirSync("node_modules/pool", { recursive: true });
    fs.writeFileSync("node_modules/pool/worker.js", "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);");
    new (require("worker_threads").Worker)("./node_modules/pool/worker.js");
  },
  // One of libuv's threads waits for the FIFO, while the loop polls.
  pool() { fs.read(0, () => {}); },
};

setImmediate(function handle() {
  pending[process.argv[3] ?? "nothing"]();
  fs.writeSync(1, "ready\n");
  work[process.argv[2]]();
});
