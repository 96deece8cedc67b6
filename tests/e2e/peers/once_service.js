// Serves the guide's Node sample, saved as `sample`. See its twin, once_service.py.

const http = require("http");
const { once, settle } = require("sample");

const [port, gate] = process.argv.slice(2);

const passGate = (stage) => new Promise((resolve, reject) => {
  http.get(`${gate}/${stage}`, { agent: false }, (response) => {
    response.resume();
    (response.statusCode < 400 ? resolve : reject)(response.statusCode);
  }).on("error", reject);
});

async function charge(db) {
  const { rows } = await db.query("INSERT INTO charges DEFAULT VALUES RETURNING id");
  await passGate("during");
  return [201, { charge: rows[0].id }];
}

async function handle({ url, headers }) {
  if (url === "/settle") return settle(headers, headers.authorization);
  await passGate("before");
  const answer = await once(headers, headers.authorization, charge, url.includes("elsewhere"));
  await passGate("after");
  return answer;
}

http.createServer(async (request, response) => {
  request.resume();
  const [status, headers, body] = await handle(request).catch((error) => [500, {}, `${error}`]);
  response.writeHead(status, { ...headers, "Content-Length": body.length, Connection: "close" });
  response.end(body);
}).listen(port, "127.0.0.1");
