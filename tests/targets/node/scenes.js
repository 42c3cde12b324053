// Usage: node scenes.js SCENE...
// Plays each scene in turn. One ends in park(), which writes Error.stack to SCENE.own, prints
// "ready SCENE" and reads a line of the input.
const fs = require("fs");
const { fileURLToPath } = require("url");
const vm = require("vm");
const threads = require("worker_threads");

const byte = Buffer.alloc(1);
let scene;

// V8 names a function by its receiver too, which is in no frame. So this keeps the last word.
function describe(site) {
  const file = site.getFileName() ?? (site.isEval() ? "<eval>" : "");
  if (!file || site.isAsync()) return "";
  const path = file.startsWith("file:") ? fileURLToPath(file) : file.replace(/^data:.*/s, "<data>");
  const given = (!site.isEval() || site.getFunctionName() !== "eval") && site.getFunctionName();
  const name = file.startsWith("node:") ? "" : (given || "<anonymous>").split(".").pop();
  return `${name} ${path}:${site.getLineNumber()}\n`;
}

function announce() {
  const holder = {};
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.map(describe).join("");
  Error.captureStackTrace(holder, announce);
  fs.writeFileSync(`${scene}.own`, holder.stack);
  fs.writeSync(1, `ready ${scene}\n`);
}

function park() { announce(); fs.readSync(0, byte); return 1; }
globalThis.park = park;

class Account {
  constructor(next) { this.sum = this.balance + next(); }
  get balance() { return 1; }
  static open() { return new Account(() => new Proxy({}, { get: function trap() { return park(); } }).x); }
}
class Savings extends Account {
  #audit() { return [2, 1].sort(function compare() { return Account.open().sum; }); }
  close() { return Reflect.apply(this.#audit.bind(this), null, []); }
}

function* numbers() {
  yield 1;
  yield park();
}

function descend(depth) { return depth ? descend(depth - 1) + 1 : park(); }

// These need --allow-natives-syntax.
const tell = (name, target) => new Function("target", `%${name}(target)`)(target);
let isWarm = false;
const factors = { scale: 2 };
function leaf(spoils) {
  if (!isWarm) return 1;
  if (spoils) factors.scale = 3;
  return park();
}
function compiled(how, spoils) {
  const inner = new Function("leaf", "factors", `return function inner(spoils) {
    const one = leaf(spoils);
    return one * factors.scale; }`)(leaf, factors);
  globalThis[`inner_${scene}`] = inner;
  const { middle, outer } = vm.runInThisContext(`(() => {
    function middle(spoils) {
      return inner_${scene}(spoils) + 1;
    }
    function outer(spoils) {
      return middle(spoils) + 2;
    }
    return { middle, outer }; })()`, { filename: `/srv/${scene}.js`, lineOffset: 100 });
  isWarm = false;
  tell("NeverOptimizeFunction", leaf);
  for (const each of [inner, middle, outer]) tell("PrepareFunctionForOptimization", each);
  for (let i = 0; i < 20; i++) outer(spoils);
  tell(how, outer);
  outer(spoils);
  isWarm = true;
  outer(spoils);
}

const run = (text, filename) => vm.runInThisContext(text, { filename });
const scenes = {
  classes() { new Savings(() => 0).close(); },
  generators() { for (const n of numbers()) JSON.parse("1", () => n); },
  async awaits() {
    await new Promise((resolve) => setTimeout(resolve, 1));
    "a".replace(/a/, function replacer() { return park(); });
  },
  timers: () => new Promise((resolve) => setImmediate(function later() { resolve(park()); })),
  inferred() { run("const shop = {}; shop.pay = function () { park(); }; shop.pay()", "/srv/shop.js"); },
  names() { run("function größe() {\r\n\r return 関数𠮷(); }\u2028 function 関数𠮷() { park(); }\ngröße()", "/srv/übung.js"); },
  // Many locals change how a scope is laid out, and many constants widen the bytecodes.
  large() {
    const names = Array.from({ length: 300 }, (_, i) => `v${i}`);
    run(`(function large() {\n${names.map((name) => `let ${name} = "${name}";\n`).join("")}
      const keep = () => [${names}];
      park(keep);\n})()`, "/srv/large.js");
  },
  async modules() {
    fs.writeFileSync("my module.mjs", "function load() {\n  park();\n}\nload();\n");
    await import(`${process.cwd()}/my module.mjs?hunter2`);
  },
  secrets: () => import(`data:text/javascript,const key = "hunter2";
    (function login(word) { new Function("a", "park('hunter2')")(word); })(key)`),
  packages() {
    fs.mkdirSync("node_modules/@acme/queue", { recursive: true });
    fs.writeFileSync("node_modules/@acme/queue/index.js", "exports.consume = (job) => [1].map(job);");
    require(`${process.cwd()}/node_modules/@acme/queue`).consume(park);
  },
  deep() { descend(5000); },
  turbofan() { compiled("OptimizeFunctionOnNextCall", false); },
  maglev() { compiled("OptimizeMaglevOnNextCall", false); },
  abandoned() { compiled("OptimizeFunctionOnNextCall", true); },
  // This is for the fuzzer.
  mixture() {
    const warm = () => [0, 1].forEach((last) => "a".replace(/a/, () => last && scenes.abandoned()));
    tell("CompileBaseline", warm);
    warm();
  },
  worker: () => new Promise((resolve) => new threads.Worker(__filename, { argv: ["classes"] }).on("exit", resolve)),
};

(async function main() {
  for (scene of process.argv.slice(2)) await scenes[scene]();
})();
