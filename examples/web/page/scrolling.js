// Keeps the end of the chat in view, until the reader scrolls up.

import { $ } from "./dom.js";

const NEAR = 40; // pixels: the end moves on while the reader scrolls down to it
const scroller = $("scroller");
let isFollowing = true, lastTop = 0;

export function followTheEnd() {
  scroller.scrollTop = scroller.scrollHeight;
  [isFollowing, lastTop, $("latest").hidden] = [true, scroller.scrollTop, true];
}

function noteScrolling() {
  const top = scroller.scrollTop, gap = scroller.scrollHeight - scroller.clientHeight - top;
  if (gap < 1 || (top > lastTop && gap < NEAR)) isFollowing = true;
  else if (top < lastTop) isFollowing = false;
  [lastTop, $("latest").hidden] = [top, isFollowing];
}

const sizes = new ResizeObserver(() => {
  noteScrolling(); // the scroll event may be a frame behind
  if (isFollowing) followTheEnd();
});
sizes.observe(scroller);
sizes.observe($("log"));
scroller.onscroll = noteScrolling;
$("latest").onclick = followTheEnd;
