// Reads turns, each a list of HTTP bodies and decisions, with the `Chat` behind `useChat`.
// Prints each turn's message and errors. The argument is the package: `ai` or `ai7`.
import { json } from "node:stream/consumers";

const name = process.argv[2];
const { DefaultChatTransport } = await import(name);
const { Chat } = await import(name === "ai" ? "@ai-sdk/react" : "@ai-sdk/react-for-ai7");

const results = [];
for (const steps of await json(process.stdin)) {
  let body;
  const errors = [];
  const chat = new Chat({
    messages: [{ id: "user", role: "user", parts: [{ type: "text", text: "Go" }] }],
    transport: new DefaultChatTransport({ fetch: async () => new Response(body) }),
    generateId: () => "",
    onError: (error) => errors.push(error.message),
  });
  for (body of steps) {
    if (typeof body === "string") await chat.sendMessage();
    else await chat.addToolApprovalResponse({ ...body, id: body.approvalId });
  }
  results.push({ parts: [], ...chat.messages[1], errors });
}
console.log(JSON.stringify(results));
