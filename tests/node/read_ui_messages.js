// Reads turns, each a list of HTTP bodies, as `useChat` does. Prints each turn's message and errors.
import { json } from "node:stream/consumers";
import { DefaultChatTransport, readUIMessageStream } from "ai";

const results = [];
for (const bodies of await json(process.stdin)) {
  let message;
  const errors = [];
  for (const body of bodies) {
    const transport = new DefaultChatTransport({ fetch: async () => new Response(body) });
    const stream = await transport.sendMessages({ chatId: "chat", messages: [], trigger: "submit-message" });
    const onError = (error) => errors.push(error.message);
    for await (const latest of readUIMessageStream({ message, stream, onError })) message = latest;
  }
  results.push({ id: message?.id, parts: message?.parts ?? [], errors });
}
console.log(JSON.stringify(results));
