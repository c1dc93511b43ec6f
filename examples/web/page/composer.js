// The input bar: a draft and its files, until they are a message.

import { $, h } from "./dom.js";

const text = $("text");
let files = [];

function update() {
  sessionStorage.draft = text.value;
  $("files").replaceChildren(...files.map((file) => {
    const chip = h("button", { type: "button", class: "file", "aria-label": `Remove ${file.filename}` }, `${file.filename} ×`);
    chip.onclick = () => ((files = files.filter((other) => other !== file)), update());
    return chip;
  }));
}

// Empties the bar, and gives what it held as the parts of a message.
export function take() {
  const parts = [...files, ...(text.value.trim() ? [{ type: "text", text: text.value }] : [])];
  [files, text.value] = [[], ""];
  update();
  return parts;
}

// The parts go in front of whatever has been typed since.
export function putBack(parts) {
  files.unshift(...parts.filter((part) => part.type === "file"));
  text.value = [...parts.map((part) => part.text), text.value].filter(Boolean).join("\n");
  update();
}

function attach(file) {
  const reader = new FileReader();
  reader.onload = () => {
    files.push({ type: "file", filename: file.name, mediaType: file.type || "text/plain", url: reader.result });
    update();
  };
  reader.readAsDataURL(file);
}

text.value = sessionStorage.draft ?? "";
text.oninput = update;
text.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  text.form.requestSubmit();
};
$("attach").onclick = () => $("picker").click();
$("picker").onchange = ({ target }) => {
  [...target.files].forEach(attach);
  target.value = "";
};
