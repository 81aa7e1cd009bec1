// Handles a refund request.
import { openai } from "@ai-sdk/openai";
import { jsonSchema, stepCountIs, streamText, tool } from "ai";

const SHOP = "http://127.0.0.1:8402";

async function shop(path, body) {
  const response = await fetch(SHOP + path, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${process.env.SHOP_TOKEN}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  });
  if (!response.ok) throw new Error(`The shop answered ${response.status}.`);
  return response.json();
}

const numbers = (...names) =>
  jsonSchema({ type: "object", properties: Object.fromEntries(names.map((name) => [name, { type: "integer" }])) });

const run = streamText({
  model: openai("gpt-4o-mini"),
  prompt: process.argv[2],
  stopWhen: stepCountIs(10),
  tools: {
    get_order: tool({ inputSchema: numbers("order"), execute: ({ order }) => shop(`/orders/${order}`) }),
    refund: tool({ inputSchema: numbers("order", "amount"), execute: (body) => shop("/refunds", body) }),
  },
});
for await (const piece of run.textStream) process.stdout.write(piece);
console.log();
