// A web server, one of whose routes makes a call that blocks.
const express = require("express");
const fs = require("fs");

function askOperator() {
  return fs.readSync(0, Buffer.alloc(1)); // in askOperator
}

const app = express();
app.get("/quick", (request, response) => response.send("hello"));
app.get("/slow", function slow(request, response) {
  response.json(askOperator()); // in slow
});
app.listen("web.sock", () => fs.writeSync(1, "ready\n"));
