// Makes a JavaScript or TypeScript parser a contestant for `streamparse bench --command`.
// Copy this file as it is. docs/reference/bench-protocol.md describes the protocol that it speaks.
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";

// Standard output is for answers. Import this file first, since a module may log as it loads.
console.log = console.info = console.debug = console.error;

const decoded = (chunks) => chunks.map((chunk) => new Uint8Array(Buffer.from(chunk, "base64")));

async function check(parser, { chunks }) {
  const texts = [];
  let handed = 0;
  async function* source() {
    for (const chunk of decoded(chunks)) {
      handed++;
      yield chunk;
      await setImmediate(); // as on a network, what is under way may finish before more comes
    }
  }
  try {
    const message = await parser(source(), (text) => texts.push([handed, text]));
    return { message: message ?? null, texts };
  } catch (error) {
    return { error: error instanceof Error ? String(error) : JSON.stringify(error ?? null) };
  }
}

async function time(parser, { responses, repeats }) {
  async function* source(chunks) {
    for (const chunk of chunks) yield chunk;
  }
  const bodies = responses.map(decoded);
  const ignore = () => {};
  const began = performance.now();
  for (let n = 0; n < repeats; n++) {
    for (const chunks of bodies) await parser(source(chunks), ignore);
  }
  return { seconds: (performance.now() - began) / 1000 };
}

/**
 * @param {(chunks: AsyncIterable<Uint8Array>, onText: (text: string) => void) => Promise<object>} parser
 * Reads one response, passes on each piece of text, and returns the message.
 */
export async function serve(parser) {
  for await (const line of createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    const answer = await { check, time }[request.op](parser, request);
    process.stdout.write(`${JSON.stringify(answer)}\n`);
  }
}
