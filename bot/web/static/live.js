// Keeps the page current: at each event it fetches itself and changes only what differs.
import { isOurs, isTyped, leave, onOtherSession } from "./session.js";
import { keepSteady, pointer } from "./steady.js";

const root = document.documentElement;
const holdsTyping = (node) => [...(node.querySelectorAll?.("input[type=text], textarea") ?? [])].some(isTyped);
const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
// The browser's and this page's own state, which the server does not know.
const LOCAL_ATTRIBUTES = ["open", "aria-disabled"];

function markSettled(card) {
  if (card.classList.contains("settled")) return;
  card.classList.add("settled");
  // All that the page knows. A request that needs two people may still wait for the other.
  card.append(Object.assign(document.createElement("span"), { className: "pill", textContent: "No longer waiting for you" }));
  for (const button of card.querySelectorAll("button")) button.disabled = true;
  for (const field of card.querySelectorAll("input, textarea")) field.readOnly = true;
}

// Removing a request would slide the next one under the pointer, so it stays until the pointer leaves the page.
function retire(node) {
  const isRequest = node.matches?.("article.request");
  const holdsRequests = node.querySelector?.("article.request");
  if (!holdsTyping(node) && !(pointer && (isRequest || holdsRequests))) node.remove();
  else if (isRequest) markSettled(node);
  else if (holdsRequests) [...node.children].forEach(retire);
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (!LOCAL_ATTRIBUTES.includes(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  const leftOver = new Set([...spare.values()].flat());
  leftOver.forEach(retire);
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    // Moving an element would drop its focus, so the blanks between elements move instead.
    while (next && next !== kept && (leftOver.has(next) || (kept?.tagName && !next.tagName))) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) morph(kept, child);
  }
}

async function redraw() {
  const address = location.href;
  const response = await fetch(address);
  if (response.status === 401) leave();
  if (!response.ok) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (address !== location.href) return;
  if (!isOurs(fresh)) return leave();
  const focused = document.activeElement;
  keepSteady(() => {
    for (const part of document.querySelectorAll("[data-live]")) morph(part, fresh.getElementById(part.id));
  });
  // A card that changes column is a new element with the same id.
  if (document.activeElement !== focused) {
    (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({ preventScroll: true });
  }
}

let busy = false;
let wanted = false;

export async function refresh() {
  wanted = true;
  if (busy) return;
  busy = true;
  while (wanted) {
    wanted = false;
    const started = performance.now();
    await redraw().catch(() => {}); // The stream shows that the server is away, and calls again when it is back.
    // Resting in proportion keeps an open page from taking the server's time when the board is busy.
    await new Promise((done) => setTimeout(done, Math.min(5000, 4 * (performance.now() - started))));
  }
  busy = false;
}

let stream;
let retry;

function listen() {
  stream?.close();
  clearTimeout(retry);
  if (document.hidden) return; // A browser allows few connections to one host.
  // Only a task's page shows a running command's output, which changes every second.
  stream = new EventSource(document.getElementById("timeline") ? "/events?output" : "/events");
  stream.onmessage = () => {
    root.dataset.stream = "on";
    refresh();
  };
  stream.onerror = () => {
    root.dataset.stream = "off";
    stream.close();
    retry = setTimeout(listen, 2000);
    refresh();
  };
}

onOtherSession(refresh);
if (document.querySelector("[data-live]")) {
  document.addEventListener("visibilitychange", listen);
  root.addEventListener("pointerleave", () => document.querySelector(".settled") && refresh());
  listen();
}
