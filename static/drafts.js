// Keeps what is typed into a form, in this tab, and puts it back after Back, a reload, a refusal or a new sign-in.
//
// A draft belongs to one person, page and form. It never holds a secret input.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */

const { person, url = "" } = document.body.dataset;
/** Set on the sign-in page, so that the page after it counts as a return. */
const SIGNING_IN = "signing in";

/** @returns {HTMLFormElement[]} */
function forms() {
  return [...document.forms].filter((form) => form.getAttribute("method") === "post");
}

/** @param {HTMLFormElement} form @returns {string} */
function keyOf(form) {
  return `${person} ${url.split("?")[0]} ${form.getAttribute("id") ?? form.getAttribute("action")}`;
}

/** The controls that someone can change, by a name that is unique in the form.
 * @param {HTMLFormElement} form @returns {[string, Control][]} */
function controlsOf(form) {
  const controls = /** @type {NodeListOf<Control>} */ (form.querySelectorAll("[name]:is(input, textarea, select):not([type=hidden], [data-secret])"));
  return [...controls].map((control) => [isTickable(control) ? `${control.name}=${control.value}` : control.name, control]);
}

/** @param {Control} control @returns {control is HTMLInputElement & { type: "checkbox" | "radio" }} */
function isTickable(control) {
  return control.type === "checkbox" || control.type === "radio";
}

/** @param {Control} control @returns {boolean} */
function isChanged(control) {
  if (control instanceof HTMLSelectElement) return control.selectedIndex !== Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
  return isTickable(control) ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

/** The request form gains and loses controls, so its draft is all of its fields, for the server to lay out again.
 * Any other draft has only what was changed, so that it hides no newer value.
 * @param {HTMLFormElement} form @returns {[string, string | boolean][]} */
function draftOf(form) {
  if (form.getAttribute("id") === "order") {
    const secrets = [...form.querySelectorAll("[data-secret]")].map((field) => field.getAttribute("name"));
    return /** @type {[string, string][]} */ ([...new FormData(form)]).filter(([name]) => !secrets.includes(name));
  }
  const changed = controlsOf(form).filter(([, control]) => isChanged(control));
  return changed.map(([name, control]) => [name, isTickable(control) ? control.checked : control.value]);
}

/** @param {HTMLFormElement} form @returns {void} */
function save(form) {
  sessionStorage.setItem(keyOf(form), JSON.stringify(draftOf(form)));
}

/** @param {HTMLFormElement} form @returns {void} */
function restore(form) {
  /** @type {[string, string | boolean][] | null} */
  const draft = JSON.parse(sessionStorage.getItem(keyOf(form)) ?? "null");
  if (!draft) return;
  if (form.getAttribute("id") === "order") return void form.dispatchEvent(new CustomEvent("automat:restore", { detail: draft }));
  const values = new Map(draft);
  for (const [name, control] of controlsOf(form)) {
    const value = values.get(name);
    if (isTickable(control)) control.checked = typeof value === "boolean" ? value : control.checked;
    else if (typeof value === "string" && control.value !== value) control.value = value;
  }
}

/** @returns {boolean} */
function isReturn() {
  const [navigation] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const hasSignedIn = sessionStorage.getItem(SIGNING_IN) !== null;
  sessionStorage.removeItem(SIGNING_IN);
  return hasSignedIn || navigation?.type !== "navigate" || document.querySelector("#notice .bad") !== null;
}

if (person) {
  const hasReturned = isReturn();
  for (const form of forms()) {
    // The browser's own restoring would put old values into controls that have moved. It is for pages without this script.
    form.setAttribute("autocomplete", "off");
    if (hasReturned) restore(form);
    else if (form.hasAttribute("data-entered")) save(form);
    else sessionStorage.removeItem(keyOf(form));
  }
  document.addEventListener("input", ({ target }) => {
    const form = /** @type {Control} */ (target).form;
    if (form && forms().includes(form)) save(form);
  });
  document.addEventListener("htmx:after:swap", () => forms().forEach((form) => (form.hasAttribute("data-entered") ? save(form) : restore(form))));
  document.addEventListener("submit", ({ target }) => target instanceof Element && target.id === "sign-out" && sessionStorage.clear());
} else {
  sessionStorage.setItem(SIGNING_IN, "");
}
