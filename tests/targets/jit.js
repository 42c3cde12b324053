// Blocks below three JavaScript functions that have been compiled to machine code.
const cell = new Int32Array(new SharedArrayBuffer(4));

function jsInner(block) {
  if (block) {
    require("fs").writeSync(1, "ready\n");
    Atomics.wait(cell, 0, 0);
  }
  return 1;
}
function jsMiddle(block) { return jsInner(block) + 1; }
function jsOuter(block) { return jsMiddle(block) + 1; }

// More calls would get them optimised, and the blocking call would then drop back to nameless code.
for (let i = 0; i < 100; i++) jsOuter(false);
jsOuter(true);
