// What the JavaScript adapters share.
export const MODEL = "claude-sonnet-4-6";

/** Answers a client's next request with `chunks`, from memory. */
export const upstream = { chunks: null };

export const options = {
  apiKey: "unused",
  baseURL: "http://127.0.0.1",
  fetch: async () =>
    new Response(ReadableStream.from(upstream.chunks), {
      headers: { "content-type": "text/event-stream; charset=utf-8" },
    }),
};
