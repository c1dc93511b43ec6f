// What a message looks like.

import { h } from "./dom.js";
import { partialJSON } from "./message.js";

const NOTES = {
  interrupted: "Stopped.",
  max_tokens: "This answer was cut off at the length limit.",
  model_context_window_exceeded: "This answer was cut off because the chat is too long.",
  refusal: "The model declined to answer.",
};
const STATES = {
  "input-streaming": "writing",
  "input-available": "running",
  "approval-requested": "needs approval",
  "approval-responded": "running",
  "output-available": "done",
  "output-error": "failed",
  "output-denied": "denied",
};

export const button = (action, label, attributes) =>
  h("button", { type: "button", "data-action": action, ...attributes }, label);

export function messageView(message, { isLast, isRunning }) {
  if (message.role === "user") return h("article", { class: "user" }, message.parts.map(userPart));
  const sources = message.parts.filter((part) => part.type.startsWith("source-"));
  const blocks = [];
  for (const part of message.parts) {
    if (part.type === "text") {
      // A citation splits a sentence into several parts.
      if (blocks.at(-1)?.className !== "text") blocks.push(h("p", { class: "text" }));
      blocks.at(-1).append(...passage(part, sources));
    } else if (part.type === "step-start") blocks.push(null);
    else if (part.type === "reasoning" && part.text) blocks.push(thinking(part));
    else if (part.toolCallId) blocks.push(card(part, isLast, isRunning));
  }
  return h("article", { class: "assistant", "aria-busy": isRunning && "true" },
    blocks,
    !isRunning && note(message.metadata ?? {}),
    !isRunning && sources.length && h("ol", { class: "sources", "aria-label": "Sources" }, sources.map(source)),
    !isRunning && isLast && button("regenerate", "Regenerate", { class: "quiet" }));
}

function userPart({ type, text, url, filename }) {
  if (type !== "file") return h("p", {}, text);
  return url.startsWith("data:image/") ? h("img", { src: url, alt: filename }) : h("span", { class: "file" }, filename);
}

// Any other scheme could run a script.
function link(url, attributes, ...children) {
  if (!/^https?:\/\//i.test(url)) return h("span", attributes, ...children);
  return h("a", { href: url, target: "_blank", rel: "noopener noreferrer", ...attributes }, ...children);
}

const source = ({ url, title }) => h("li", {}, link(url, { title: url }, title));

function passage({ text, providerMetadata }, sources) {
  const citations = providerMetadata?.anthropic?.citations ?? [];
  const quotes = citations.map((citation) => citation.cited_text).join("\n\n");
  const cited = sources.map((source, index) => {
    const isCited = citations.some(({ url, title, document_title }) =>
      url ? url === source.url : !source.url && (title ?? document_title) === source.title);
    return isCited && h("sup", {}, link(source.url, { title: source.title }, `${index + 1}`));
  });
  return [h("span", citations.length ? { class: "cited", title: quotes } : {}, text), ...cited.filter(Boolean)];
}

const thinking = ({ text }) =>
  h("details", { class: "thinking", open: "" }, h("summary", {}, "Thinking"), h("p", {}, text));

function note({ stopReason, errorText = "The response failed." }) {
  if (stopReason === "error") return h("p", { class: "note error" }, errorText);
  return stopReason in NOTES && h("p", { class: "note" }, NOTES[stopReason]);
}

function card(part, isLast, isRunning) {
  let state = part.preliminary ? "running" : STATES[part.state];
  if (!isLast && !["done", "failed", "denied"].includes(state)) state = "dropped";
  else if (state === "running" && !isRunning) state = "waiting";
  const given = part.input ?? part.rawInput ?? ""; // text, if the call is unfinished or was cut
  const input = typeof given === "string" ? partialJSON(given) : given;
  const result = part.errorText ?? summary(part.output);
  const choice = { "data-id": part.toolCallId, disabled: isRunning };
  return h("section", { class: "card", "data-state": state },
    h("h2", {}, h("code", {}, part.toolName ?? part.type.replace("tool-", "")), h("small", {}, state)),
    h("dl", {}, fields(input).flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, h("span", {}, value.trimEnd()))])),
    result && h("p", { class: "result" }, result),
    state === "needs approval" && h("div", { class: "choice" },
      button("approve", "Approve", { class: "primary", ...choice }), button("deny", "Deny", choice)));
}

function fields(value, path = []) {
  if (value === null || typeof value !== "object") return [[path.join("."), String(value)]];
  return Object.entries(value).flatMap(([key, inner]) => fields(inner, [...path, key]));
}

function summary(output) {
  if (output == null || typeof output === "string") return output;
  if (!Array.isArray(output)) return JSON.stringify(output);
  return output.map((item) => item?.title ?? item?.text ?? JSON.stringify(item)).join("\n");
}
