// Asks a model one question with the openai SDK, and prints the answer. Its argument says by which API.
import OpenAI from "openai";

const freshKey = async () => "a-fresh-key";
const client = new OpenAI({
  // <options>
  // </options>
});
// <stream>
const wholeStream = (request) => client.chat.completions.create(request);
// </stream>
// <token>
const renewing = (call) => call();
// </token>

const api = process.argv[2], model = "gpt-4o-mini", messages = [{ role: "user", content: "Say something." }];
if (api === "chat-stream") {
  for await (const chunk of await wholeStream({ model, messages, stream: true }))
    process.stdout.write(chunk.choices[0]?.delta.content ?? "");
} else if (api === "responses") {
  const reply = await client.responses.create({ model, input: messages });
  // <response>
  // </response>
  console.log(reply.output_text);
} else {
  try {
    const reply = await renewing(() => client.chat.completions.create({ model, messages }));
    // <reply>
    // </reply>
    console.log(reply.choices[0].message.content);
  } catch (error) {
    // <catch>
    // </catch>
    if (error.status !== 429) throw error;
    console.log("There is nothing to say.");
  }
}
