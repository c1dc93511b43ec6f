// Reads a JSON list of {status, type, body, breaks} from standard input, each body in base64.
// Prints what the TypeScript SDK makes of each: its final message, or null if it raises.
import { json } from "node:stream/consumers";
import Anthropic from "@anthropic-ai/sdk";

async function* chunks(body, breaks) {
  yield Buffer.from(body, "base64");
  if (breaks) throw new TypeError("terminated");
}

const results = [];
for (const { status, type, body, breaks } of await json(process.stdin)) {
  const fetch = async () =>
    new Response(ReadableStream.from(chunks(body, breaks)), {
      status,
      headers: { "content-type": type },
    });
  const options = { apiKey: "unused", baseURL: "http://127.0.0.1:1", maxRetries: 0 };
  const client = new Anthropic({ ...options, fetch, logLevel: "off" });
  try {
    const stream = client.messages.stream({ model: "m", max_tokens: 9, messages: [] });
    results.push(JSON.parse(JSON.stringify(await stream.finalMessage())));
  } catch {
    results.push(null);
  }
}
console.log(JSON.stringify(results));
