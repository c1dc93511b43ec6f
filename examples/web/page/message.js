// Builds an answer from chunks, in the shape in which the history has it.

const STATES = {
  "tool-input-start": "input-streaming",
  "tool-input-available": "input-available",
  "tool-input-error": "output-error",
  "tool-approval-request": "approval-requested",
  "tool-output-available": "output-available",
  "tool-output-error": "output-error",
  "tool-output-denied": "output-denied",
};

// Gives a function that adds the chunks of one response to `message`.
export function builderOf(message) {
  const texts = new Map();
  const add = (part) => (message.parts.push(part), part);
  const callOf = ({ toolCallId, toolName }) =>
    message.parts.find((part) => part.toolCallId === toolCallId) ?? add({ type: `tool-${toolName}`, toolCallId });

  return (chunk) => {
    const { type, ...fields } = chunk;
    switch (type) {
      case "start":
        return (message.id = chunk.messageId);
      case "start-step":
        return add({ type: "step-start" });
      case "text-start":
      case "reasoning-start":
        return texts.set(chunk.id, add({ type: type.replace("-start", ""), text: "" }));
      case "text-delta":
      case "reasoning-delta":
        return (texts.get(chunk.id).text += chunk.delta);
      case "text-end":
        return (texts.get(chunk.id).providerMetadata = chunk.providerMetadata);
      case "source-url":
      case "source-document":
        return add(chunk);
      case "tool-input-start":
        return Object.assign(callOf(chunk), { state: STATES[type], rawInput: "" });
      case "tool-input-delta":
        return (callOf(chunk).rawInput += chunk.inputTextDelta);
      case "finish":
      case "message-metadata":
        return (message.metadata = { ...message.metadata, ...chunk.messageMetadata });
      case "error":
        return (message.metadata = { stopReason: "error", errorText: chunk.errorText });
      default:
        if (type in STATES) Object.assign(callOf(chunk), { state: STATES[type], preliminary: false }, fields);
    }
  };
}

// A string, as far as its escapes are whole, or a bracket or a comma.
const TOKENS = /"[^"\\]*(?:\\(?:u\w{4}|[^u])[^"\\]*)*("?)|[{}[\],]/g;

// The value of unfinished JSON, so that a call's fields show while they are written.
export function partialJSON(text) {
  let closers = "", settled = "{}", hopeful = null;
  for (const { 0: token, 1: quote, index } of text.matchAll(TOKENS)) {
    const end = index + token.length;
    if (token[0] === '"') {
      hopeful = text.slice(0, end) + (quote ? "" : '"') + closers;
      continue;
    }
    if (token === "{") closers = "}" + closers;
    else if (token === "[") closers = "]" + closers;
    else if (token !== ",") closers = closers.slice(1);
    [settled, hopeful] = [text.slice(0, token === "," ? index : end) + closers, null];
  }
  for (const candidate of [hopeful ?? settled, settled]) {
    try {
      return JSON.parse(candidate);
    } catch {} // the last string was a key
  }
  return text;
}
