// The request form, updated in place. The server does all the work; without this it reloads instead.

/** How long after the last keystroke the form is checked. */
const PAUSE_MS = 400;

const page = /** @type {HTMLElement} */ (document.getElementById("page"));
/** Counts edits, so that an answer to an older state of the form is not laid over a newer one. */
let edits = 0;
let timer = 0;
/** While a pointer is down, an update could move what it is about to click. */
let released = Promise.resolve();

/** @param {HTMLFormElement} form @param {HTMLButtonElement | null} button @returns {Promise<void>} */
async function refresh(form, button) {
  clearTimeout(timer);
  const sentAt = ++edits;
  const body = new URLSearchParams(/** @type {string[][]} */ ([...new FormData(form)]));
  body.set("do", button?.value ?? "check");
  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body, headers: { "HX-Request": "true" }, redirect: "manual" }).catch(() => null);
  const text = response?.ok ? await response.text() : null;
  await released;
  if (text === null) return;
  if (sentAt !== edits) return button ? refresh(form, button) : undefined;
  await htmx.swap({ text, target: page, swap: "innerMorph", sourceElement: page });
  const opened = button && form.querySelector("[autofocus]");
  if (opened instanceof HTMLElement) moveTo(opened);
}

/** @param {HTMLElement} element @returns {void} */
function moveTo(element) {
  for (let folded = element.closest("details"); folded; folded = folded.parentElement?.closest("details") ?? null) folded.open = true;
  element.focus();
}

/** A one-line box would drop line breaks, so it makes way for a larger one.
 * @param {HTMLInputElement} input @param {string} inserted @returns {void} */
function widen(input, inserted) {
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
    const isFinding = document.activeElement?.id === "find" && button?.getAttribute("value") === "enter";
    if (!(button instanceof HTMLButtonElement) || !(isFinding || button.hasAttribute("data-in-place"))) return;
    event.preventDefault();
    refresh(form, isFinding ? null : button);
  });
  form.addEventListener("input", () => {
    edits++;
    clearTimeout(timer);
    timer = setTimeout(() => refresh(form, null), PAUSE_MS);
  });
  form.addEventListener("pointerdown", (event) => {
    if (!(event.target instanceof Element) || !event.target.closest("button, label, summary, a")) return;
    released = new Promise((resolve) => ["pointerup", "pointercancel"].forEach((end) => addEventListener(end, () => setTimeout(resolve), { once: true })));
  });
  form.addEventListener("paste", (event) => {
    const text = event.clipboardData?.getData("text/plain") ?? "";
    if (!isFreeText(event.target) || !text.trim().includes("\n")) return;
    event.preventDefault();
    widen(event.target, text);
  });
  form.addEventListener("keydown", (event) => {
    if (!isFreeText(event.target) || event.key !== "Enter" || !event.shiftKey) return;
    event.preventDefault();
    widen(event.target, "\n");
  });
  page.addEventListener("click", (event) => {
    const link = /** @type {Element} */ (event.target).closest("#summary a");
    const field = link && document.getElementById(link.getAttribute("href")?.slice(1) ?? "");
    const control = field?.querySelector("input:not([type=hidden]), select, textarea, button") ?? field;
    if (!(control instanceof HTMLElement)) return;
    event.preventDefault();
    moveTo(control);
  });
}
