// One open chat: its messages, and what the user can do to it.

import * as api from "./api.js";
import { builderOf } from "./message.js";

export const newId = () => crypto.randomUUID();
const newAnswer = () => ({ role: "assistant", parts: [] });

export class Unsent extends Error {}

export class OpenChat {
  messages = [];
  status = "loading"; // or "ready", "sending", "streaming"
  problem = null;
  #closing = new AbortController();
  #unsent = null;

  constructor(id, onChange) {
    Object.assign(this, { id, onChange });
  }

  close() {
    this.#closing.abort();
  }

  load() {
    return this.#attempt("loading", async () => {
      // The history leaves out a running answer, and the stream gives it from its start.
      while ((this.messages = await api.history(this.id)).at(-1)?.role === "user") {
        const response = await api.resume(this.id);
        if (response.status !== 204) return this.#follow(response, [...this.messages, newAnswer()]);
      }
    });
  }

  send(parts, onUnsent) {
    // With its old id, a message that did reach the server is not answered twice.
    const isRetry = JSON.stringify(parts) === JSON.stringify(this.#unsent?.parts);
    const question = isRetry ? this.#unsent : { id: newId(), role: "user", parts };
    const earlier = this.messages;
    [this.messages, this.#unsent] = [[...earlier, question], null];
    return this.#attempt("sending", async () => {
      const response = await api.submit(this.id, question).catch((error) => {
        [this.messages, this.#unsent] = [earlier, question];
        onUnsent(parts);
        throw new Unsent(`Your message was not sent. ${error.message}`);
      });
      await this.#follow(response, [...earlier, question, newAnswer()]);
    });
  }

  regenerate() {
    return this.#attempt("sending", async () => {
      const [question, answer] = this.messages.slice(-2);
      const response = await api.submit(this.id, question, { trigger: "regenerate-message", messageId: answer.id });
      await this.#follow(response, this.messages.with(-1, newAnswer()));
    });
  }

  decide(callId, approved) {
    return this.#attempt("sending", async () => {
      const answer = this.messages.at(-1);
      const decision = { toolCallId: callId, state: "approval-responded", approval: { id: callId, approved } };
      const response = await api.submit(this.id, { ...answer, parts: [decision] });
      Object.assign(answer.parts.find((part) => part.toolCallId === callId), decision);
      await this.#follow(response, this.messages);
    });
  }

  // The stream stays open, and ends with all that the server has kept.
  stop() {
    return api.stop(this.id).catch((error) => this.report(error));
  }

  report(problem) {
    this.problem = problem;
    this.onChange();
  }

  async #follow(response, messages) {
    [this.messages, this.status] = [messages, "streaming"];
    const add = builderOf(messages.at(-1));
    for await (const chunk of api.chunksOf(response, this.#closing.signal)) {
      add(chunk);
      this.onChange();
    }
  }

  async #attempt(status, work) {
    [this.status, this.problem] = [status, null];
    this.onChange();
    await work().catch((error) => (this.problem = error));
    this.status = "ready";
    this.onChange();
  }
}
