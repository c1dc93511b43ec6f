// The TypeScript SDK by hand. It reads raw events, which cost less than `messages.stream()`.
import Anthropic from "@anthropic-ai/sdk";
import { MAX_TOKENS, MODEL, serve } from "./serve.js";

const HEADERS = { "content-type": "text/event-stream", "x-vercel-ai-ui-message-stream": "v1" };
const client = new Anthropic();

serve(async (body, response) => {
  const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  const messages = body.messages.map(({ role, parts }) => ({
    role,
    content: parts.map((part) => (part.type === "text" ? part.text : "")).join(""),
  }));
  response.writeHead(200, HEADERS);
  send({ type: "start" });
  const request = { model: MODEL, max_tokens: MAX_TOKENS, messages, stream: true };
  for await (const event of await client.messages.create(request)) {
    if (event.type === "content_block_delta" && event.delta.type === "text_delta") {
      send({ type: "text-delta", id: String(event.index), delta: event.delta.text });
    } else if (event.type === "content_block_start") {
      send({ type: "text-start", id: String(event.index) });
    } else if (event.type === "content_block_stop") {
      send({ type: "text-end", id: String(event.index) });
    }
  }
  send({ type: "finish" });
  response.end("data: [DONE]\n\n");
});
