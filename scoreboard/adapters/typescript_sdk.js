// The TypeScript SDK's beta `messages.stream()`, which knows more blocks than the plain one.
import Anthropic from "@anthropic-ai/sdk";
import { serve } from "../../examples/bench/harness.js";
import { MODEL, options, upstream } from "./upstream.js";

const client = new Anthropic({ ...options, maxRetries: 0, logLevel: "off" });
const request = { model: MODEL, max_tokens: 1024, messages: [{ role: "user", content: "Go" }] };

serve((chunks, onText) => {
  upstream.chunks = chunks;
  return client.beta.messages.stream(request).on("text", onText).finalMessage();
});
