// Browser tabs, each with the `Chat` behind `useChat`. The argument is the package: `ai` or `ai7`.
// Each line of input is a command, `[name, tab, ...arguments]`, and gets one line of output.
import { createInterface } from "node:readline";
import { setImmediate } from "node:timers/promises";

const name = process.argv[2];
const ai = await import(name);
const { Chat } = await import(name === "ai" ? "@ai-sdk/react" : "@ai-sdk/react-for-ai7");
const headers = { "x-user": "ann" };

class Tab {
  statuses = []; // of its POSTs
  errors = [];
  ran = []; // the calls of the browser's tools
  pending = 0;

  /** Fetch the history. `tools` has what `addToolOutput` gets for each, or null to leave it open. */
  async load(api, tools) {
    const messages = await (await fetch(`${api}/c1`, { headers })).json();
    if (messages.length) await ai.validateUIMessages({ messages });
    this.chat = new Chat({
      id: "c1",
      messages,
      transport: new ai.DefaultChatTransport({ api, headers, fetch: this.fetch }),
      onError: (error) => this.errors.push(error.message),
      onToolCall: ({ toolCall: { toolName: tool, toolCallId } }) => {
        if (tool in tools) this.ran.push(toolCallId);
        if (tools[tool]) this.start("addToolOutput", { tool, toolCallId, ...tools[tool] });
      },
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
    });
  }

  fetch = async (url, options) => {
    if (this.statuses.length > 10) throw new Error("It loops.");
    const response = await fetch(url, options);
    if (options.method === "POST") this.statuses.push(response.status);
    this.onResponse?.();
    return response;
  };

  /** Call a method of the chat, and do not wait for it. */
  start(method, argument) {
    this.pending++;
    Promise.resolve(this.chat[method](argument ?? undefined))
      .catch((error) => this.errors.push(error.message))
      .finally(() => this.pending--);
  }

  /** The same, but wait until the server has begun to answer. */
  request(method, argument) {
    return new Promise((resolve) => {
      this.onResponse = resolve;
      this.start(method, argument);
    });
  }

  async look() {
    await setImmediate(); // what the client sends by itself has then begun
    const { chat, pending, statuses, errors, ran } = this;
    const isIdle = !pending && ["ready", "error"].includes(chat.status);
    return { isIdle, messages: chat.messages, statuses, errors, ran };
  }
}

const tabs = {};
for await (const line of createInterface({ input: process.stdin })) {
  const [command, id, ...given] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: (await (tabs[id] ??= new Tab())[command](...given)) ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: error.message }));
  }
}
