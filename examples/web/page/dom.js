// Making and updating elements. A string always becomes a text node, never markup.

export const $ = (id) => document.getElementById(id);

export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value || value === "") element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

// Changes only what differs, so a selection, the focus and folded thinking outlast a delta.
export function patch(parent, children) {
  children.forEach((wanted, index) => {
    const node = parent.childNodes[index];
    if (node === wanted) return;
    if (!node) parent.append(wanted);
    else if (node.nodeName !== wanted.nodeName) node.replaceWith(wanted);
    else if (node instanceof Text) patchText(node, wanted.data);
    else patchElement(node, wanted);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function patchText(node, text) {
  if (!text.startsWith(node.data)) node.data = text;
  else if (text.length > node.length) node.appendData(text.slice(node.length));
}

function patchElement(node, wanted) {
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  patch(node, [...wanted.childNodes]);
}
