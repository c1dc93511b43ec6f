// Serves every Node relay in the same way, on the descriptor that the command line names.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

export const MODEL = "claude-sonnet-4-6";
export const MAX_TOKENS = 4096;

export function serve(answer) {
  const server = createServer(async (request, response) => answer(await json(request), response));
  server.listen({ fd: Number(process.argv[2]) }, 2048); // uvicorn's backlog
}
