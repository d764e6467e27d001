// Sending the forms that act, without leaving the page.
import { refresh } from "./live.js";
import { renewToken } from "./session.js";

const CONFLICT = 409;
const sending = new WeakSet();
// A draft keeps its key until the server has taken it, so that sending it again after a lost answer does nothing twice.
const keys = new WeakMap();

function toast(nodes, good) {
  const note = Object.assign(document.createElement("div"), { className: good ? "toast" : "toast bad" });
  note.append(...nodes);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), good ? 5000 : 12000);
}

function bodyOf(form) {
  if (!keys.has(form)) keys.set(form, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const fields = new FormData(form);
  fields.set("key", keys.get(form));
  return form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
}

async function send(form) {
  try {
    if (!(await renewToken(form))) return [false, ["You are signed out."]];
    const response = await fetch(form.action, { method: "POST", body: bodyOf(form) });
    const notice = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("notice");
    if (response.ok || response.status === CONFLICT) keys.delete(form);
    return [response.ok, notice ? [...notice.childNodes] : [`The server answered ${response.status}.`]];
  } catch {
    return [false, ["No answer came from the server. Try again: a task or a reply is never posted twice."]];
  }
}

export async function act(form) {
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

export async function signOut(form) {
  try {
    if (await renewToken(form)) form.submit();
  } catch {
    toast(["No answer came from the server, so you are still signed in."], false);
  }
}
