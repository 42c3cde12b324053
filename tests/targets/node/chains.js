// Usage: node chains.js computes | allocates
// Switches between two chains of calls all the time. tests/helpers/tearing.bash reads the comments.
const fs = require("fs");

function scan(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 31 + i) & 0xffff; return sum; }
function emit(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 17 ^ i) & 0xffff; return sum; }
function parse(n) {
  return scan(n) + 1; // parse calls scan
}
function shape(n) {
  return emit(n) + 1; // shape calls emit
}
function take(n) {
  return parse(n) + 1; // take calls parse
}
function give(n) {
  return shape(n) + 1; // give calls shape
}

// Each closure is new, so the collector soon moves it and gives its address to another.
const kept = [];
function fill(n) { for (let i = 0; i < n; i++) kept[i & 255] = { i, make: () => i }; return n; }
function wipe(n) { for (let i = 0; i < n; i++) kept[i & 255] = [i, () => n]; return n; }
function left(n) {
  return function young() {
    return fill(n) + 1; // young calls fill
  };
}
function right(n) {
  return function fresh() {
    return wipe(n) + 1; // fresh calls wipe
  };
}

function drive(allocates) {
  let sum = 0;
  while (allocates) {
    sum ^= left(300)(); // drive calls left|young
    sum ^= right(300)(); // drive calls right|fresh
  }
  for (;;) {
    sum ^= take(400); // drive calls take
    sum ^= give(400); // drive calls give
    kept[0] = sum;
  }
}

// The innermost frame may be marked, so a collection that drive starts needs a caller to be judged.
function main() {
  drive(process.argv[2] === "allocates"); // main calls drive
}

fs.writeSync(1, "ready\n");
setImmediate(main);
