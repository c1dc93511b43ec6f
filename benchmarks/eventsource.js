// eventsource-parser and JSON.parse with the least that builds a message. Runs one timed sample
// for each line on standard input, so that its rounds interleave with Python's.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { createParser } from "eventsource-parser";

const chunks = JSON.parse(readFileSync(process.argv[2])).map((chunk) => Buffer.from(chunk, "base64"));

function read() {
  let message, pieces = [];
  const decoder = new TextDecoder();
  const parser = createParser({
    onEvent({ data }) {
      const event = JSON.parse(data);
      if (event.type === "content_block_delta") pieces.push(event.delta.text ?? event.delta.partial_json);
      else if (event.type === "content_block_start") message.content.push(event.content_block);
      else if (event.type === "message_start") message = event.message;
      else if (event.type === "content_block_stop") {
        const block = message.content.at(-1), text = pieces.splice(0).join("");
        if (block.input) block.input = JSON.parse(text);
        else block.text = text;
      }
    },
  });
  for (const chunk of chunks) parser.feed(decoder.decode(chunk, { stream: true }));
  return message;
}

for (let warmUp = 0; warmUp < 50; warmUp++) read();
console.log(JSON.stringify(read().content));
for await (const line of createInterface({ input: process.stdin })) {
  const began = performance.now(), repeats = Number(line);
  for (let n = 0; n < repeats; n++) read();
  console.log((performance.now() - began) / 1000 / repeats);
}
