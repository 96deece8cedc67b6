// Charges at once through Stripe's own client, to a loopback port. Prints them as a JSON array.
// Usage: node stripe_crowd.js '{"port": 8080, "token": "t", "amounts": [1, 2], "retries": 5}'
const Stripe = require("stripe");

const { port, token, amounts, retries } = JSON.parse(process.argv[2]);
const stripe = new Stripe(token, {
  protocol: "http",
  host: "127.0.0.1",
  port,
  maxNetworkRetries: retries,
});

Promise.all(amounts.map((amount) => stripe.charges.create({ amount, currency: "eur" })))
  .then((charges) => process.stdout.write(JSON.stringify(charges), () => process.exit()));
