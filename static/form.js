// Updates the request form in place. The server does all the work: without this script, each button reloads the page.

/** How long after the last keystroke the form is checked. */
const DEBOUNCE_MS = 400;

const page = /** @type {HTMLElement} */ (document.getElementById("page"));
/** Counts edits, so that the response for an older state of the form never overwrites a newer state. */
let edits = 0;
let timer = 0;
/** Resolves when the pointer is released. Updates wait for it, because they could move the element that is being clicked. */
let pointerReleased = Promise.resolve();

/** @param {HTMLFormElement} form @param {HTMLButtonElement | null} button @returns {Promise<void>} */
async function refresh(form, button) {
  clearTimeout(timer);
  const editsWhenSent = ++edits;
  const body = new URLSearchParams(/** @type {string[][]} */ ([...new FormData(form)]));
  body.set("do", button?.value ?? "check");
  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body, headers: { "HX-Request": "true" }, redirect: "manual" }).catch(() => null);
  const text = response?.ok ? await response.text() : null;
  await pointerReleased;
  if (text === null) return;
  if (editsWhenSent !== edits) return button ? refresh(form, button) : undefined;
  await keepingSecrets(form, () => htmx.swap({ text, target: page, swap: "innerMorph", sourceElement: page }));
  const opened = button && form.querySelector("[autofocus]");
  if (opened instanceof HTMLElement) revealAndFocus(opened);
}

/** The server never sends a secret back, so an update would empty its field while someone is still typing in it.
 * @param {HTMLFormElement} form @param {() => Promise<unknown>} update @returns {Promise<void>} */
async function keepingSecrets(form, update) {
  const fields = /** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("[data-secret]"));
  const typed = [...fields].filter((field) => field.value);
  typed.forEach((field) => field.setAttribute("hx-morph-skip", ""));
  await update();
  typed.forEach((field) => field.removeAttribute("hx-morph-skip"));
}

/** @param {HTMLElement} element @returns {void} */
function revealAndFocus(element) {
  for (let details = element.closest("details"); details; details = details.parentElement?.closest("details") ?? null) details.open = true;
  element.focus();
}

/** Replaces an input with a textarea and inserts the text, because an input would drop the line breaks.
 * @param {HTMLInputElement} input @param {string} inserted @returns {void} */
function replaceWithTextarea(input, inserted) {
  const area = document.createElement("textarea");
  for (const { name, value } of input.attributes) area.setAttribute(name, value);
  area.value = input.value;
  area.setRangeText(inserted, input.selectionStart ?? 0, input.selectionEnd ?? 0, "end");
  input.replaceWith(area);
  area.focus();
  area.dispatchEvent(new Event("input", { bubbles: true }));
}

/** @param {EventTarget | null} target @returns {target is HTMLInputElement} */
function isFreeText(target) {
  return target instanceof HTMLInputElement && target.hasAttribute("data-free-text");
}

const form = document.getElementById("order");
if (form instanceof HTMLFormElement) {
  form.addEventListener("submit", (event) => {
    clearTimeout(timer);
    const button = event.submitter;
    const isSearching = document.activeElement?.id === "find" && button?.getAttribute("value") === "enter";
    if (!(button instanceof HTMLButtonElement) || !(isSearching || button.hasAttribute("data-in-place"))) return;
    event.preventDefault();
    refresh(form, isSearching ? null : button);
  });
  form.addEventListener("input", () => {
    edits++;
    clearTimeout(timer);
    timer = setTimeout(() => refresh(form, null), DEBOUNCE_MS);
  });
  form.addEventListener("pointerdown", (event) => {
    if (!(event.target instanceof Element) || !event.target.closest("button, label, summary, a")) return;
    pointerReleased = new Promise((resolve) => ["pointerup", "pointercancel"].forEach((end) => addEventListener(end, () => setTimeout(resolve), { once: true })));
  });
  form.addEventListener("paste", (event) => {
    const text = event.clipboardData?.getData("text/plain") ?? "";
    if (!isFreeText(event.target) || !text.trim().includes("\n")) return;
    event.preventDefault();
    replaceWithTextarea(event.target, text);
  });
  form.addEventListener("keydown", (event) => {
    if (!isFreeText(event.target) || event.key !== "Enter" || !event.shiftKey) return;
    event.preventDefault();
    replaceWithTextarea(event.target, "\n");
  });
  page.addEventListener("click", (event) => {
    const link = /** @type {Element} */ (event.target).closest("#summary a");
    const field = link && document.getElementById(link.getAttribute("href")?.slice(1) ?? "");
    const control = field?.querySelector("input:not([type=hidden]), select, textarea, button") ?? field;
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    revealAndFocus(control);
  });
}
