// The request form, updated in place. The server does all the work; without this it reloads instead.

const wholePage = /** @type {HTMLElement} */ (document.getElementById("page"));
/** Counts edits, so that an answer to an older state of the form is not laid over a newer one. */
let edits = 0;

/** @param {HTMLFormElement} form @param {HTMLElement | null} button @returns {Promise<void>} */
async function refresh(form, button) {
  const sentAt = ++edits;
  const body = new URLSearchParams(/** @type {string[][]} */ ([...new FormData(form, button)]));
  const response = await fetch(form.getAttribute("action") ?? "", { method: "POST", body, headers: { "HX-Request": "true" }, redirect: "manual" }).catch(() => null);
  const text = response?.ok ? await response.text() : null;
  if (text === null) return;
  if (sentAt !== edits) return button?.isConnected ? refresh(form, button) : undefined;
  await htmx.swap({ text, target: wholePage, swap: "innerMorph", sourceElement: wholePage });
  if (button) /** @type {HTMLElement | null} */ (form.querySelector("[autofocus]"))?.focus();
}

document.addEventListener("submit", (event) => {
  if (!event.submitter?.hasAttribute("data-in-place")) return;
  event.preventDefault();
  refresh(/** @type {HTMLFormElement} */ (event.target), event.submitter);
});

document.addEventListener("input", () => edits++);
