// A stock gRPC client that harness/grpc_peers.py drives by JSON lines. Bytes are in hex.
const fs = require('fs');
const readline = require('readline');
const grpc = require('@grpc/grpc-js');

const calls = new Map(), same = bytes => bytes, fromHex = text => Buffer.from(text, 'hex');
let client;

function start(number, {method, message, metadata, timeout}) {
  const report = event => console.log(JSON.stringify({call: number, ...event}));
  const sent = new grpc.Metadata(), received = {};
  for (const [name, value] of Object.entries(metadata))
    sent.set(name, name.endsWith('-bin') ? fromHex(value) : value);
  const note = lines => Object.entries(lines.getMap()).forEach(
    ([name, value]) => { received[name] = value.toString('hex'); });
  const onMessage = bytes => report({message: bytes.toString('hex')});
  const done = (error, bytes) => error || onMessage(bytes);
  const how = [`/pay.Payments/${method}`, same, same];
  const options = timeout ? {deadline: Date.now() + timeout * 1000} : {};
  const unary = () => client.makeUnaryRequest(...how, fromHex(message), sent, options, done);
  const call = ({
    Upload: () => client.makeClientStreamRequest(...how, sent, options, done),
    Watch: () => client.makeServerStreamRequest(...how, fromHex(message), sent, options),
    Chat: () => client.makeBidiStreamRequest(...how, sent, options),
  }[method] ?? unary)();
  call.on('metadata', note).on('data', onMessage).on('error', () => {});
  call.on('status', ({code, details, metadata: trailers}) => setImmediate(() => {
    note(trailers);
    report({status: code, details, metadata: received});
  }));
  calls.set(number, call);
}

const commands = {
  connect(_, {target, options, ca}) {
    const {createSsl, createInsecure} = grpc.credentials;
    client = new grpc.Client(
      target, ca ? createSsl(fs.readFileSync(ca)) : createInsecure(), options);
  },
  close: () => client.close(),
  start,
  send: (number, {message}) => calls.get(number).write(fromHex(message)),
  end: number => calls.get(number).end(),
  cancel: number => calls.get(number).cancel(),
};

readline.createInterface({input: process.stdin}).on('line', line => {
  const [command, number, args] = JSON.parse(line);
  commands[command](number, args);
});
