// The AI SDK's Anthropic provider by `doStream`, which leaves out the work of `streamText`.
import { createAnthropic } from "@ai-sdk/anthropic";
import { serve } from "../../examples/bench/harness.js";
import { MODEL, options, upstream } from "./upstream.js";

const model = createAnthropic(options)(MODEL);
const prompt = [{ role: "user", content: [{ type: "text", text: "Go" }] }];

/** It renames the keys of a server tool's result. */
function snakeCased(value) {
  if (Array.isArray(value)) return value.map(snakeCased);
  if (!value || typeof value !== "object") return value;
  const renamed = (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(Object.entries(value).map(([k, v]) => [renamed(k), snakeCased(v)]));
}

function call(part, { type, serverName, caller } = {}) {
  const own = part.providerExecuted ? "server_tool_use" : "tool_use";
  return {
    type: type === "mcp-tool-use" ? "mcp_tool_use" : own,
    id: part.toolCallId,
    name: part.toolName,
    input: JSON.parse(part.input),
    server_name: serverName,
    caller,
  };
}

serve(async (chunks, onText) => {
  upstream.chunks = chunks;
  const message = { type: "message", role: "assistant", content: [] };
  const blocks = new Map();
  const put = (id, block) => blocks.set(id, block);
  for await (const part of (await model.doStream({ prompt, maxOutputTokens: 1024 })).stream) {
    const extra = part.providerMetadata?.anthropic;
    const block = blocks.get(part.id);
    switch (part.type) {
      case "text-start":
        put(part.id, { type: "text", text: "" });
        break;
      case "text-delta":
        block.text += part.delta;
        onText(part.delta);
        break;
      case "text-end":
        block.citations = extra?.citations;
        break;
      case "reasoning-start":
        if (extra?.redactedData) put(part.id, { type: "redacted_thinking", data: extra.redactedData });
        else put(part.id, { type: "thinking", thinking: "" });
        break;
      case "reasoning-delta":
        block.thinking += part.delta;
        block.signature ??= extra?.signature;
        break;
      case "tool-call":
        put(part.toolCallId, call(part, extra));
        break;
      case "tool-result":
        put(`${part.toolCallId} result`, {
          type: `${part.toolName}_tool_result`,
          tool_use_id: part.toolCallId,
          content: snakeCased(part.result),
        });
        break;
      case "response-metadata":
        Object.assign(message, { id: part.id, model: part.modelId });
        break;
      case "finish":
        message.stop_reason = part.finishReason.raw;
        Object.assign(message, { stop_sequence: extra.stopSequence, usage: extra.usage });
        break;
      case "error":
        throw part.error;
    }
  }
  // A cut stream ends with no error, so a careful caller checks.
  if (!message.stop_reason) throw new Error("the adapter got no finish part");
  return { ...message, content: [...blocks.values()] };
});
