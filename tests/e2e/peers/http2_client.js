// Sends each of COUNT keys twice at once on one connection, then once more. Prints what came back.
const http2 = require('node:http2');

const [url, count] = process.argv.slice(2);
const session = http2.connect(url);

function post(key) {
  return new Promise((resolve, reject) => {
    const stream = session.request({':method': 'POST', ':path': '/charges', 'idempotency-key': key});
    const response = {body: ''};
    stream.on('response', (headers) => (response.outcome = headers['idempotency-status']));
    stream.on('data', (piece) => (response.body += piece));
    stream.on('end', () => resolve(response));
    stream.on('error', reject);
    stream.end('{"amount":100}');
  });
}

async function charge(key) {
  const racing = await Promise.all([post(key), post(key)]);
  return {first: racing.find((x) => x.outcome === 'created'), retry: await post(key)};
}

Promise.all(Array.from({length: Number(count)}, (_, n) => charge(`key${n}`))).then((results) => {
  console.log(JSON.stringify(results));
  session.close();
});
