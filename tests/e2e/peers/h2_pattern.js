// A gibibyte of known bytes over a stream. As a program, it is the client of h2_service.js:
// node h2_pattern.js URL prints what the service received, and then what came back.
const http2 = require("node:http2");
const { once } = require("node:events");
const { setTimeout: sleep } = require("node:timers/promises");

const SIZE = 1 << 30;
const PERIOD = 251; // out of step with any buffer's size
const PIECE = 1 << 18;
const PATTERN = Buffer.from(Array.from({ length: 8 * PIECE }, (_, i) => i % PERIOD));

const expected = (offset, size) => PATTERN.subarray(offset % PERIOD, offset % PERIOD + size);

async function sendPattern(stream) {
  for (let sent = 0; sent < SIZE; sent += PIECE) {
    if (!stream.write(expected(sent, PIECE))) await once(stream, "drain");
  }
  stream.end();
}

// Returns how many bytes were right, having stalled now and then.
async function readSlowly(stream) {
  let size = 0;
  let nextStall = 0;
  for await (const piece of stream.iterator({ destroyOnReturn: false })) {
    if (!piece.equals(expected(size, piece.length))) break;
    size += piece.length;
    if (size > nextStall) {
      nextStall += SIZE / 4;
      await sleep(300);
    }
  }
  return size;
}

async function main(url) {
  const session = http2.connect(url);
  const stream = session.request({ ":method": "POST", ":path": "/gibibyte" });
  const [[headers]] = await Promise.all([once(stream, "response"), sendPattern(stream)]);
  console.log(headers["x-received"], String(await readSlowly(stream)));
  session.destroy();
}

module.exports = { readSlowly, sendPattern };
if (require.main === module) main(process.argv[2]);
