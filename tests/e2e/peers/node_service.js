// Node's own HTTP server, counting its POSTs, with a WebSocket echo. Usage: node node_service.js PORT
const http = require("node:http");
const { WebSocketServer } = require("ws");

let executions = 0;
const server = http.createServer((request, response) => {
  let received = 0;
  request.on("data", (piece) => (received += piece.length));
  request.on("end", () => {
    response.writeHead(201, { "Content-Type": "application/json" });
    response.end(JSON.stringify({ execution: ++executions, received }));
  });
});

new WebSocketServer({ server }).on("connection", (socket) =>
  socket.on("message", (data, binary) => socket.send(data, { binary })),
);
server.listen(process.argv[2], "127.0.0.1");
