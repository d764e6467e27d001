// Filters, keys and the theme, and where a page opens.
import { act, signOut } from "./forms.js";
import { refresh } from "./live.js";
import { restoreDrafts } from "./session.js";

const byId = (id) => document.getElementById(id);
const compose = byId("compose");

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
  } else if (form.id === "sign-out") {
    event.preventDefault();
    signOut(form);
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
  if (event.key === "Enter" && held) event.target.closest("form:has(textarea)")?.requestSubmit();
  if (held || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const target = byId({ "/": "search", n: "new-task", r: "reply-text" }[event.key]);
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
restoreDrafts();

const canvas = document.querySelector("[data-opens-on]");
const step = canvas && byId(canvas.dataset.opensOn);
if (step) {
  const [x, y, width, height] = ["x", "y", "width", "height"].map((name) => step[name].baseVal.value);
  canvas.scrollTo(x - (canvas.clientWidth - width) / 2, y - (canvas.clientHeight - height) / 2);
}

// On a phone the navigation scrolls sideways.
const current = document.querySelector("#nav [aria-current]");
if (current) byId("nav").scrollLeft = current.offsetLeft - innerWidth / 3;
