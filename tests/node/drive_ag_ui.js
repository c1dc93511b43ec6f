// AG-UI's `HttpAgent` at the URL in the argument. Each line of input starts a run, on a thread
// with the given messages or else with those it has. Prints each event, and then how the run ended.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const print = (value) => console.log(JSON.stringify(value));
const agent = new HttpAgent({ url: process.argv[2], threadId: "chat", headers: { "x-user": "ann" } });
let errors;
console.warn = (warning) => errors.push(String(warning));
console.error = () => {};

for await (const line of createInterface({ input: process.stdin })) {
  const { abort, messages, add = [], ...parameters } = JSON.parse(line);
  if (abort) {
    agent.abortRun();
    continue;
  }
  errors = [];
  agent.setMessages([...(messages ?? agent.messages), ...add]);
  agent
    .runAgent(parameters, { onEvent: ({ event }) => print(event) })
    .catch((error) => errors.push(error.status ?? error.message))
    .then(() => print({ type: "done", messages: agent.messages, errors }));
}
