// Ties the page to the open chat. Its id is in the URL, so a reload comes back to it.

import * as api from "./api.js";
import { newId, OpenChat, Unsent } from "./chat.js";
import * as composer from "./composer.js";
import { $, h, patch } from "./dom.js";
import { followTheEnd } from "./scrolling.js";
import { button, messageView } from "./view.js";

let chat, frame, drawnStatus, listing;

function open() {
  if (!/^#[\w-]+$/.test(location.hash)) history.replaceState(null, "", `#${newId()}`);
  chat?.close();
  chat = new OpenChat(location.hash.slice(1), () => (frame ??= requestAnimationFrame(draw)));
  drawnStatus = null;
  $("log").replaceChildren();
  $("menu").hidePopover();
  followTheEnd();
  chat.load();
}

function draw() {
  const { messages, status, problem } = chat;
  const isRunning = status === "sending" || status === "streaming";
  const hasOnlyGrown = status === "streaming" && drawnStatus === status;
  patch($("log"), messages.map((message, index) => {
    const isLast = index === messages.length - 1;
    if (hasOnlyGrown && !isLast) return $("log").children[index];
    return messageView(message, { isLast, isRunning: isRunning && isLast });
  }));
  patch($("problem"), problem ? [problemView(problem)] : []);
  $("welcome").hidden = status !== "ready" || messages.length > 0;
  $("send").disabled = status !== "ready";
  $("send").hidden = status === "streaming";
  $("stop").hidden = status !== "streaming";
  if (status !== drawnStatus && status !== "sending") drawChats();
  [frame, drawnStatus] = [null, status];
}

const problemView = (problem) =>
  h("p", { class: "note error" }, problem.message, !(problem instanceof Unsent) && button("reload", "Reload chat"));

async function drawChats() {
  const mine = (listing = api.list().catch(() => null));
  const chats = await mine;
  if (!chats || mine !== listing) return;
  $("title").textContent = chats.find(({ id }) => id === chat.id)?.title ?? "New chat";
  patch($("chats"), chats.map(({ id, title }) => h("li", {},
    h("a", { href: `#${id}`, "aria-current": id === chat.id && "page" }, title),
    button("delete", "×", { class: "icon", "data-id": id, "aria-label": `Delete ${title}` }))));
}

function send(parts) {
  if (!parts.length) return;
  chat.send(parts, composer.putBack);
  followTheEnd();
}

const actions = {
  new() {
    location.hash = newId();
    $("text").focus();
  },
  async delete({ dataset: { id } }) {
    if (!confirm("Delete this chat?")) return;
    try {
      await api.remove(id);
      if (id === chat.id) location.replace(`#${newId()}`);
      else drawChats();
    } catch (error) {
      chat.report(error);
    }
  },
  suggest: ({ textContent }) => send([{ type: "text", text: textContent }]),
  stop: () => chat.stop(),
  reload: open,
  regenerate: () => chat.regenerate(),
  approve: ({ dataset }) => chat.decide(dataset.id, true),
  deny: ({ dataset }) => chat.decide(dataset.id, false),
};

document.onclick = ({ target, detail: clicks }) => {
  const pressed = target.closest("[data-action]");
  // The second half of a double click on Send would land on Stop.
  if (pressed && clicks < 2) actions[pressed.dataset.action](pressed);
};
$("composer").onsubmit = (event) => {
  event.preventDefault();
  if (chat.status === "ready") send(composer.take());
};
onhashchange = open;
open();
