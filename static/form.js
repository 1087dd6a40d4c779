// Updates the request form in place. The server does all the work: without this script, each button reloads the page.

/** How long after the last keystroke the form is checked. */
const DEBOUNCE_MS = 400;
const RETRY_MS = 2000;

const page = /** @type {HTMLElement} */ (document.getElementById("page"));
/** Counts edits, so that the response for an older state of the form never overwrites a newer state. */
let edits = 0;
let timer = 0;
/** What waits to be sent, in order: the value of a button, or "check". @type {string[]} */
const queue = [];
/** Resolves when the pointer is released. Updates wait for it, because they could move the element that is being clicked. */
let pointerReleased = Promise.resolve();

/** Sends one thing at a time, each with the form as the one before has left it.
 * @param {HTMLFormElement} form @param {string} action @returns {Promise<void>} */
async function enqueue(form, action) {
  clearTimeout(timer);
  if (action === "check" && queue.length > 1) return;
  if (queue.push(action) > 1) return;
  while (queue.length > 0) {
    const outcome = await update(form, queue[0], new FormData(form));
    if (outcome === "failed" || outcome === "refused") queue.length = 0;
    // An outdated check is dropped, since the edit has scheduled another. A button is pressed again.
    else if (outcome === "shown" || queue[0] === "check") queue.shift();
  }
}

/** @param {HTMLFormElement} form @param {string} action @param {Iterable<[string, FormDataEntryValue]>} fields
 * @returns {Promise<"shown" | "outdated" | "refused" | "failed">} */
async function update(form, action, fields) {
  const editsWhenSent = edits;
  const body = new URLSearchParams(/** @type {string[][]} */ ([...fields]));
  body.set("do", action);
  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body, headers: { "HX-Request": "true" }, redirect: "manual" }).catch(() => null);
  const text = response?.ok ? await response.text().catch(() => null) : null;
  if (text === null) {
    const isRefused = response !== null && response.status >= 400 && response.status < 500 && response.status !== 401;
    // A button that is refused must not seem dead, so the browser sends the form and shows why.
    if (isRefused && action !== "check") form.submit();
    else document.dispatchEvent(new Event("automat:failed"));
    return isRefused ? "refused" : "failed";
  }
  await pointerReleased;
  if (editsWhenSent !== edits) return "outdated";
  await keepingSecrets(form, () => htmx.swap({ text, target: page, swap: "innerMorph", sourceElement: page }));
  const opened = action !== "check" && form.querySelector("[autofocus]");
  if (opened instanceof HTMLElement) revealAndFocus(opened);
  return "shown";
}

/** Lays the form out from a draft. Meanwhile it takes no input, which would replace the draft.
 * @param {HTMLFormElement} form @param {[string, string][]} draft @returns {Promise<void>} */
async function restore(form, draft) {
  form.inert = true;
  while ((await update(form, "check", draft)) === "failed") await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  form.inert = false;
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
    enqueue(form, isSearching ? "check" : button.value);
  });
  // The second click of a double click would land on the next row's button.
  form.addEventListener("click", (event) => event.detail > 1 && event.target instanceof Element && event.target.matches("[value^=remove]") && event.preventDefault());
  form.addEventListener("automat:restore", (event) => restore(form, /** @type {CustomEvent} */ (event).detail));
  document.addEventListener("automat:online", () => edits > 0 && enqueue(form, "check"));
  form.addEventListener("input", () => {
    edits++;
    clearTimeout(timer);
    timer = setTimeout(() => enqueue(form, "check"), DEBOUNCE_MS);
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
