// A small parser with no dependencies, as a contestant. docs/howto/bench.md says how to run it.
import { serve } from "./harness.js";

type Fields = Record<string, any>;

/** Takes text in any pieces, and calls `onData` with the data of each server-sent event. */
function framer(onData: (data: string) => void) {
  let unfinished = "";
  let data: string[] = [];
  let afterCR = false;
  return (text: string) => {
    if (!text) return;
    const lines = (afterCR && text[0] === "\n" ? text.slice(1) : text).split(/\r\n|\r|\n/);
    afterCR = text.endsWith("\r");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop()!;
    for (const line of lines) {
      if (line.startsWith("data:")) data.push(line.slice(5));
      else if (!line && data.length) onData(data.splice(0).join("\n"));
    }
  };
}

async function parse(chunks: AsyncIterable<Uint8Array>, onText: (text: string) => void) {
  let message: Fields | undefined;
  let isWhole = false;
  const inputs: string[] = [];

  function applyDelta(index: number, delta: Fields) {
    const block = message!.content[index];
    if (delta.type === "text_delta") {
      block.text += delta.text;
      onText(delta.text);
    } else if (delta.type === "thinking_delta") block.thinking += delta.thinking;
    else if (delta.type === "signature_delta") block.signature = delta.signature;
    else if (delta.type === "citations_delta") (block.citations ??= []).push(delta.citation);
    else if (delta.type === "input_json_delta") {
      inputs[index] = (inputs[index] ?? "") + delta.partial_json;
    }
  }

  const feed = framer((data) => {
    const event = JSON.parse(data);
    switch (event.type) {
      case "message_start":
        if (message) throw new Error("a second message began");
        message = event.message;
        break;
      case "content_block_start":
        message!.content[event.index] = event.content_block;
        break;
      case "content_block_delta":
        applyDelta(event.index, event.delta);
        break;
      case "content_block_stop":
        if (inputs[event.index]) {
          message!.content[event.index].input = JSON.parse(inputs[event.index]);
        }
        break;
      case "message_delta":
        Object.assign(message!, event.delta);
        Object.assign(message!.usage, event.usage);
        break;
      case "message_stop":
        isWhole = true;
        break;
      case "error":
        throw new Error(event.error.message);
    }
  });

  const decoder = new TextDecoder();
  for await (const chunk of chunks) feed(decoder.decode(chunk, { stream: true }));
  if (!isWhole) throw new Error("the stream was cut");
  return message!;
}

serve(parse);
