// Forms, filters, keys and the theme.
import { refresh } from "./live.js";

const byId = (id) => document.getElementById(id);
const compose = byId("compose");

function toast(nodes, good) {
  const note = Object.assign(document.createElement("div"), { className: good ? "toast" : "toast bad" });
  note.append(...nodes);
  byId("toasts").append(note);
  setTimeout(() => note.remove(), good ? 5000 : 12000);
}

async function send(form) {
  try {
    const response = await fetch(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
    const notice = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("notice");
    return [response.ok, notice ? [...notice.childNodes] : [`The server answered ${response.status}.`]];
  } catch {
    return [false, ["No answer came from the server. Check the board before you try again."]];
  }
}

const sending = new WeakSet();

async function act(form) {
  if (sending.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  sending.add(form);
  const [good, said] = await send(form);
  sending.delete(form);
  const problem = form.querySelector(".problem");
  problem?.replaceChildren(...(good ? [] : said));
  if (good || !problem) toast(said, good);
  if (good) {
    form.reset();
    form.closest("dialog")?.close();
  }
  refresh();
}

function filter() {
  const chosen = [...new FormData(byId("filters"))].filter(([, value]) => value);
  history.replaceState(null, "", chosen.length ? `?${new URLSearchParams(chosen)}` : location.pathname);
  refresh();
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id === "filters") {
    event.preventDefault();
    const number = byId("search").value.trim().match(/^#(\d+)$/);
    if (number) location.assign(`/tasks/${number[1]}`);
    else filter();
  } else if (form.getAttribute("action").startsWith("/do/")) {
    event.preventDefault();
    act(form);
  }
});

document.addEventListener("input", (event) => event.target.closest("#filters") && filter());

document.addEventListener("click", (event) => {
  const id = event.target.closest("button")?.id;
  if (id === "new-task") compose.showModal();
  if (id === "close-compose") compose.close();
  if (id === "theme") {
    const { dataset } = document.documentElement;
    const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.theme = dataset.theme = dark ? "light" : "dark";
  }
});

document.addEventListener("keydown", (event) => {
  const held = event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && held && compose?.open) compose.querySelector("form").requestSubmit();
  if (held || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const target = byId({ "/": "search", n: "new-task" }[event.key]);
  if (target) {
    event.preventDefault();
    target.focus();
    target.click();
  }
});

// A link's secret is in its fragment. Only a press spends it, so a preview cannot.
function offerLink() {
  const form = byId("by-link");
  if (!form || !location.hash) return;
  form.elements.link.value = location.hash.slice(1);
  form.hidden = false;
  byId("by-token").hidden = true;
  form.querySelector("button").focus();
}

addEventListener("hashchange", offerLink);
offerLink();

// On a phone the navigation scrolls sideways.
const current = document.querySelector("#nav [aria-current]");
if (current) byId("nav").scrollLeft = current.offsetLeft - innerWidth / 3;
