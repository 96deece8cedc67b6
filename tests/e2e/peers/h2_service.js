// An HTTP/2 service that is forever being deployed: node h2_service.js PORT [STREAMS]
// It sends GOAWAY after STREAMS requests on a connection, and to every connection on SIGHUP.
// GET /executions lists the keys that ran. POST /gibibyte reads slowly, and then sends as much.
const http2 = require("node:http2");
const { readSlowly, sendPattern } = require("./h2_pattern.js");

const [port, streamLimit = Infinity] = process.argv.slice(2).map(Number);
const executions = [];
const sessions = new Set();

async function serve(stream, headers) {
  if (headers[":path"] === "/executions") {
    stream.respond({ ":status": 200 });
    stream.end(JSON.stringify(executions));
  } else if (headers[":path"] === "/gibibyte") {
    stream.respond({ ":status": 200, "x-received": await readSlowly(stream) });
    await sendPattern(stream);
  } else {
    executions.push(headers["idempotency-key"]);
    stream.resume().on("end", () => setTimeout(() => {
      stream.respond({ ":status": 201 });
      stream.end("done");
    }, 2));
  }
}

http2.createServer().on("session", (session) => {
  let count = 0;
  sessions.add(session);
  session.on("close", () => sessions.delete(session));
  session.on("stream", (stream, headers) => {
    serve(stream, headers);
    if (++count === streamLimit) session.close();
  });
}).listen(port, "127.0.0.1");

process.on("SIGHUP", () => sessions.forEach((session) => session.close()));
