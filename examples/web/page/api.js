// The routes of `Chat`, and the UI message stream that they answer with.

async function call(method, path, body) {
  const json = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/chat${path}`, { method, ...json }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const isWorded = response.headers.get("content-type")?.startsWith("text/plain");
  throw new Error(isWorded ? await response.text() : `The server answered ${response.status}.`);
}

export const list = async () => (await call("GET", "")).json();
export const history = async (id) => (await call("GET", `/${id}`)).json();
export const resume = (id) => call("GET", `/${id}/stream`);
export const stop = (id) => call("POST", `/${id}/stop`);
export const remove = (id) => call("DELETE", `/${id}`);
// The server has the history, so the newest message is enough.
export const submit = (id, message, options) => call("POST", "", { id, messages: [message], ...options });

// Aborting `signal` only drops the connection. The turn goes on.
export async function* chunksOf(response, signal) {
  const reader = response.body.pipeThrough(new TextDecoderStream(), { signal }).getReader();
  for (let rest = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error("The connection was lost.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      if (line.startsWith("data: ")) yield JSON.parse(line.slice(6));
    }
  }
}
