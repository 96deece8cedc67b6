// grpc_server.js PORT [CERT KEY]: the service that grpc_server.py describes.
const fs = require('fs');
const {setTimeout: sleep} = require('timers/promises');
const grpc = require('@grpc/grpc-js');

let calls = 0;

function begin(call) {
  const metadata = call.metadata.getMap(), number = ++calls;
  const report = event => console.log(JSON.stringify({event, id: metadata['x-request-id']}));
  let finished = false;
  report('started');
  call.on('cancelled', () => finished || report('cancelled'));
  return {
    answer: message => Buffer.concat([Buffer.from(`${number}:`), message]),
    async finish() {
      while (!call.cancelled && !fs.existsSync(metadata['x-gate'] ?? '/')) await sleep(5);
      finished = true;
      const trailers = new grpc.Metadata(), code = Number(metadata['x-status']);
      trailers.set('x-echo-bin', metadata['x-echo-bin'] ?? Buffer.alloc(0));
      return {trailers, error: code ? {code, details: '100% refusé', metadata: trailers} : null};
    },
  };
}

async function reply({answer, finish}, message, done) {
  const {error, trailers} = await finish();
  done(error, answer(message), trailers);
}

async function endStream(call, {answer, finish}, last) {
  const {error, trailers} = await finish();
  if (error) return call.emit('error', error);
  if (last) call.write(answer(last));
  call.end(trailers);
}

const handlers = {
  Charge: (call, done) => reply(begin(call), call.request, done),
  Upload(call, done) {
    const begun = begin(call), messages = [];
    call.on('data', message => messages.push(message));
    call.on('end', () => reply(begun, Buffer.concat(messages), done));
  },
  Watch(call) {
    const begun = begin(call);
    call.write(begun.answer(call.request));
    endStream(call, begun, Buffer.from('end'));
  },
  Chat(call) {
    const begun = begin(call);
    call.on('data', message => call.write(begun.answer(message)));
    call.on('end', () => setImmediate(endStream, call, begun));
  },
};

const [port, cert, key] = process.argv.slice(2), server = new grpc.Server(), same = bytes => bytes;
const kinds = {Charge: 'unary', Upload: 'clientStream', Watch: 'serverStream', Chat: 'bidi'};
for (const [name, kind] of Object.entries(kinds))
  server.register(`/pay.Payments/${name}`, handlers[name], same, same, kind);
const credentials = cert
  ? grpc.ServerCredentials.createSsl(
    null, [{cert_chain: fs.readFileSync(cert), private_key: fs.readFileSync(key)}])
  : grpc.ServerCredentials.createInsecure();
process.on('SIGTERM', () => server.tryShutdown(() => process.exit()));
server.bindAsync(`127.0.0.1:${port}`, credentials, error => { if (error) throw error; });
