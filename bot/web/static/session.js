// A page outlives its session: the browser can sign out, or sign in again, in another tab.

const person = document.getElementById("main")?.dataset.person;
const textFields = () => [...document.querySelectorAll("form[action^='/do/'] :is(input[type=text], textarea)")];
const placeOf = (field) => `${field.form.id} ${field.name}`;
export const isTyped = (field) => field.value !== field.defaultValue;

// Show nothing more of this person's work. What they had typed comes back if they sign in again in this tab.
export function leave() {
  const typed = textFields().filter(isTyped).map((field) => [placeOf(field), field.value]);
  if (typed.length) sessionStorage.drafts = JSON.stringify({ person, typed });
  document.body.hidden = true;
  location.reload();
}

export function restoreDrafts() {
  if (!person || !sessionStorage.drafts) return;
  const drafts = JSON.parse(sessionStorage.drafts);
  const typed = new Map(drafts.person === person ? drafts.typed : []);
  delete sessionStorage.drafts;
  for (const field of textFields().filter((field) => typed.has(placeOf(field)))) {
    field.value = typed.get(placeOf(field));
    field.closest("dialog:not([open])")?.showModal();
  }
}

// Each page that opens says who is signed in, so that other tabs learn of a change at once, even in the background.
export function onOtherSession(check) {
  const tabs = new BroadcastChannel("session");
  tabs.onmessage = ({ data }) => person && data !== person && check();
  tabs.postMessage(person ?? "");
}

export const isOurs = (page) => page.getElementById("main")?.dataset.person === person;

// Returns false, and leaves, if this page's person is no longer the one who is signed in.
export async function renewToken(form) {
  const response = await fetch("/session");
  const session = response.status === 401 ? {} : await response.json();
  if (session.person === person) form.elements.csrf.value = session.csrf;
  else leave();
  return session.person === person;
}
