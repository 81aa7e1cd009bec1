// Answers a question with the Vercel AI SDK, after one call of a tool.
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText, tool } from "ai";

const fetchToken = async () => crypto.randomUUID();
const take_note = tool({ inputSchema: jsonSchema({ type: "object" }), execute: () => console.log("NOTED") ?? "Done." });

// Each does nothing until a recipe declares its own.
for (const name of ["withRetries", "withWholeStreams", "withTimeout", "withToken"]) globalThis[name] = (same) => same;
// <top>
// </top>
const openai = createOpenAI({ fetch: withToken(withTimeout(fetch)) });
const options = {
  model: withRetries(withWholeStreams(openai("gpt-4o-mini"))),
  prompt: "Say something.",
  tools: { take_note },
  stopWhen: stepCountIs(10),
  // <options>
  // </options>
};
if (process.argv.includes("--stream")) {
  for await (const piece of streamText(options).textStream) process.stdout.write(piece);
} else {
  console.log((await generateText(options)).text);
}
