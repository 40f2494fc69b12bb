// The tour of clients_test.go, with node-postgres.
const assert = require("node:assert");
const { Client } = require("pg");

async function tour(client) {
  const value = async (text, values) => (await client.query({ text, values, rowMode: "array" })).rows[0][0];
  client.on("notice", (notice) => console.log("notice:", notice.message));

  console.log("columns:", await value(
    "SELECT string_agg(attname, ',' ORDER BY attnum) FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0", ["customers"]));
  console.log("read:", await value("SELECT name FROM customers WHERE id = $1", [3]));
  await client.query("BEGIN");
  await client.query("DELETE FROM orders WHERE id = $1", [1]).catch((error) => console.log("refused:", error.code, error.message));
  await client.query("ROLLBACK");
  console.log("recovered:", await value("SELECT count(*) FROM customers"));
  console.log("asked:", await value("/* ask: how many orders are there? */"));
  console.log("subquery:", await value("SELECT max(country) FROM ask('revenue per country') AS answer"));
  console.log("sql:", await value("SELECT sql FROM ask_sql($1)", ["how many orders are there?"]));

  for (const id of [1, 2]) {
    const { rows } = await client.query({ name: "by id", text: "SELECT id FROM orders WHERE id = $1", values: [id] });
    assert.deepStrictEqual(rows, [{ id }]);
  }
}

const client = new Client({ connectionString: process.argv[2] });
client.connect().then(() => tour(client)).finally(() => client.end());
