// Sends three messages, and prints what came back. Usage: node websocket_client.js URL
const WebSocket = require("ws");

const messages = ["hello", Buffer.alloc(5 << 20, "large"), "goodbye"];
const echoed = [];
const socket = new WebSocket(process.argv[2]);

socket.on("open", () => messages.forEach((message) => socket.send(message)));
socket.on("message", (data) => {
  echoed.push(data.equals(Buffer.from(messages[echoed.length])));
  if (echoed.length === messages.length) socket.close(1000);
});
socket.on("close", (code) => console.log(JSON.stringify({ echoed, code })));
