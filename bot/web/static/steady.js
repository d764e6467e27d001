// A click decides only what was there to be read: what is under the pointer stays still, and a new or moved button waits.

const ACTION_BUTTONS = '#main form[action^="/do/"] button';
const WAIT_MILLISECONDS = 1000;
const { body, documentElement: root } = document;
const actionButtons = () => [...document.querySelectorAll(ACTION_BUTTONS)];
const topOf = (element) => element.getBoundingClientRect().top;

// Where the pointer is, or null while it is not over the page.
export let pointer = null;

for (const type of ["pointerover", "pointermove"]) {
  root.addEventListener(type, (event) => (pointer = { x: event.clientX, y: event.clientY }));
}
root.addEventListener("pointerleave", () => (pointer = null));

const timers = new WeakMap();

function disableBriefly(button) {
  button.setAttribute("aria-disabled", "true");
  clearTimeout(timers.get(button));
  timers.set(button, setTimeout(() => button.removeAttribute("aria-disabled"), WAIT_MILLISECONDS));
}

document.addEventListener("click", (event) => {
  const button = event.target.closest(ACTION_BUTTONS);
  // Enter in a text field clicks its button, and is meant for that form wherever it has moved.
  if (!button || (event.detail === 0 && document.activeElement.matches("input"))) return;
  if (event.detail > 1 || button.hasAttribute("aria-disabled")) event.preventDefault();
  else disableBriefly(button);
});

// Buttons are also new when a page opens, or a dialog uncovers them.
actionButtons().forEach(disableBriefly);
root.dataset.ready = "";
document.addEventListener("close", () => actionButtons().forEach(disableBriefly), true);

function describe(button) {
  const { x, y } = button.getBoundingClientRect();
  return { x, y, meaning: `${button.textContent} ${button.form.elements.target?.value}` };
}

const isSame = (old, now) => old?.meaning === now.meaning && Math.hypot(old.x - now.x, old.y - now.y) < 2;

// Only what has buttons is held still. Holding a plain list would scroll new requests above it out of sight.
function underPointer() {
  const element = pointer && document.elementFromPoint(pointer.x, pointer.y);
  return [element?.closest("#main form"), element?.closest(":is(article, tr):has(form)")].filter(Boolean);
}

// Where the page cannot scroll that far, blank room above or below makes up the rest.
function scrollFurther(pixels) {
  const position = scrollY + pixels - (parseFloat(body.style.paddingTop) || 0);
  body.style.paddingTop = `${Math.max(0, -position)}px`;
  body.style.minHeight = `${Math.max(0, position) + innerHeight}px`;
  scrollTo(scrollX, Math.max(0, position));
}

export function keepSteady(changePage) {
  const before = new Map(actionButtons().map((button) => [button, describe(button)]));
  const anchors = underPointer().map((element) => [element, topOf(element)]);
  if (!pointer) body.style.paddingTop = body.style.minHeight = "";
  changePage();
  const [anchor, top] = anchors.find(([element]) => element.isConnected) ?? [];
  if (anchor && Math.abs(topOf(anchor) - top) >= 0.5) scrollFurther(topOf(anchor) - top);
  for (const button of actionButtons()) if (!isSame(before.get(button), describe(button))) disableBriefly(button);
}
