// Reads threads, each a list of HTTP bodies, with AG-UI's `HttpAgent`, which verifies them.
// Prints each thread's messages, its events, and its errors and warnings.
import { json } from "node:stream/consumers";
import { HttpAgent } from "@ag-ui/client";

const headers = { "content-type": "text/event-stream" };
const results = [];
for (const bodies of await json(process.stdin)) {
  let body;
  const [events, errors] = [[], []];
  console.warn = (warning) => errors.push(String(warning));
  const agent = new HttpAgent({ url: "unused", fetch: async () => new Response(body, { headers }) });
  for (body of bodies) {
    const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, status: "resolved" }));
    const onEvent = ({ event }) => void events.push(event);
    await agent.runAgent({ resume }, { onEvent }).catch((error) => errors.push(error.message));
  }
  results.push({ messages: agent.messages, events, errors });
}
console.log(JSON.stringify(results));
