// One charge through Stripe's own client, to a loopback port. Prints the charge or the error.
// Usage: node stripe_client.js '{"port": 8080, "amount": 100, "key": "k", "timeout": 500}'
const Stripe = require("stripe");

const { port, amount, key, timeout, retries } = JSON.parse(process.argv[2]);
const stripe = new Stripe("sk_test_example", {
  protocol: "http",
  host: "127.0.0.1",
  port,
  timeout,
  maxNetworkRetries: retries,
  telemetry: false,
});

stripe.charges
  .create({ amount, currency: "eur" }, key ? { idempotencyKey: key } : undefined)
  .catch((error) => ({ error: error.rawType ?? error.type, code: error.code }))
  .then((result) => process.stdout.write(JSON.stringify(result), () => process.exit()));
