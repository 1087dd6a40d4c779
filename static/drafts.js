// Keeps what is typed into a form, in this tab, and puts it back after Back, a reload, a refusal or a new sign-in.
//
// A draft belongs to one person, history entry and form. The latest draft of each page's form is also kept apart, for
// the new history entry that a refusal or a sign-in leads to. A draft never holds a secret input.

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Control */
/** @typedef {[string, string | boolean][]} Draft */

const { person, url = "" } = document.body.dataset;
const path = url.split("?")[0];
/** Set on the sign-in page, so that the page after it counts as a return. */
const SIGNING_IN = "signing in";
/** Holds the key of the form that was sent last, until the next page has loaded. */
const SENT = "sent";
const [timing] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
const isNewEntry = timing?.type === "navigate";
/** Names the history entry. `history.state` cannot, because setting it makes Back fetch a review page as a blank form. */
const entry = /** @type {{ navigation?: { currentEntry?: { key: string } | null } }} */ (window).navigation?.currentEntry?.key ?? url;
/** The text that has been typed on this page and not sent, by its form's key. @type {Map<string, string>} */
const unsent = new Map();

/** @returns {HTMLFormElement[]} */
function forms() {
  return [...document.forms].filter((form) => form.matches("[method=post], [data-draft]"));
}

/** @param {HTMLFormElement} form @returns {string} */
function keyOf(form) {
  return `${person} ${path} ${form.getAttribute("id") ?? form.getAttribute("action")}`;
}

/** The controls that someone can change, by a name that is unique in the form.
 * @param {HTMLFormElement} form @returns {[string, Control][]} */
function controlsOf(form) {
  const controls = /** @type {NodeListOf<Control>} */ (form.querySelectorAll("[name]:is(input, textarea, select):not([type=hidden], [data-secret]), [data-baseline]"));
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
 * Any other draft has only what was changed, so that it hides no newer value. A hidden field with data-baseline says
 * what the changes were made to, so it stays with them.
 * @param {HTMLFormElement} form @returns {Draft} */
function draftOf(form) {
  if (form.getAttribute("id") === "order") {
    const secrets = [...form.querySelectorAll("[data-secret]")].map((field) => field.getAttribute("name"));
    return /** @type {[string, string][]} */ ([...new FormData(form)]).filter(([name]) => !secrets.includes(name));
  }
  const controls = controlsOf(form);
  const hasChanges = controls.some(([, control]) => isChanged(control));
  const kept = controls.filter(([, control]) => isChanged(control) || (hasChanges && control.hasAttribute("data-baseline")));
  return kept.map(([name, control]) => [name, isTickable(control) ? control.checked : control.value]);
}

/** @param {HTMLFormElement} form @param {string} draft @returns {void} */
function store(form, draft) {
  const write = () => [keyOf(form), `${entry} ${keyOf(form)}`].forEach((key) => sessionStorage.setItem(key, draft));
  try {
    write();
  } catch {
    // The storage is full, so the drafts of earlier pages give way.
    sessionStorage.clear();
    write();
  }
}

/** @param {HTMLFormElement} form @returns {void} */
function save(form) {
  store(form, JSON.stringify(draftOf(form)));
}

/** @param {HTMLFormElement} form @returns {void} */
function restore(form) {
  /** @type {Draft | null} */
  const draft = JSON.parse(sessionStorage.getItem(`${entry} ${keyOf(form)}`) ?? "null");
  if (!draft) return;
  if (form.getAttribute("id") === "order") return void form.dispatchEvent(new CustomEvent("automat:restore", { detail: draft }));
  const values = new Map(draft);
  for (const [name, control] of controlsOf(form)) {
    const value = values.get(name);
    if (isTickable(control)) control.checked = typeof value === "boolean" ? value : control.checked;
    else if (typeof value === "string" && control.value !== value) {
      control.value = value;
      control.closest("details")?.setAttribute("open", "");
    }
  }
}

/** @param {string} key @returns {string | null} */
function take(key) {
  const value = sessionStorage.getItem(key);
  sessionStorage.removeItem(key);
  return value;
}

/** A new history entry takes over the latest drafts after a sign-in or a refusal. After one of its forms was sent, it takes over the others.
 * @returns {void} */
function start() {
  const hasSignedIn = take(SIGNING_IN) !== null;
  const sent = take(SENT);
  const hasReturned = hasSignedIn || document.querySelector("#notice .bad") !== null;
  for (const form of forms()) {
    // The browser's own restoring would put old values into controls that have moved. It is for pages without this script.
    form.setAttribute("autocomplete", "off");
    if (isNewEntry && form.hasAttribute("data-entered")) {
      save(form);
      continue;
    }
    const latest = take(keyOf(form));
    const isUnsent = sent?.startsWith(`${person} ${path} `) && sent !== keyOf(form);
    const draft = isNewEntry ? (hasReturned || isUnsent) && latest : sessionStorage.getItem(`${entry} ${keyOf(form)}`);
    if (draft) store(form, draft);
    else sessionStorage.removeItem(`${entry} ${keyOf(form)}`);
    restore(form);
  }
}

/** A live update can remove a form, as when a request is cancelled while someone writes a comment on it. @returns {void} */
function showTextOfRemovedForms() {
  const present = forms().map(keyOf);
  for (const [key, text] of unsent) {
    if (present.includes(key)) continue;
    unsent.delete(key);
    if (!text) continue;
    const note = Object.assign(document.createElement("p"), { className: "note warn text", role: "alert" });
    note.textContent = `This page has changed, so its form can no longer be sent. You had written: ${text}`;
    document.getElementById("notice")?.append(note);
  }
}

/** @param {Event} event @returns {void} */
function onEdit({ target }) {
  const form = /** @type {Control} */ (target).form;
  if (!form || !forms().includes(form)) return;
  save(form);
  const texts = controlsOf(form).filter(([, control]) => !isTickable(control) && isChanged(control));
  unsent.set(keyOf(form), texts.map(([, control]) => control.value).join("\n"));
}

if (person) {
  start();
  document.addEventListener("input", onEdit);
  document.addEventListener("change", onEdit);
  document.addEventListener("htmx:after:swap", () => {
    forms().forEach((form) => (form.hasAttribute("data-entered") ? save(form) : restore(form)));
    showTextOfRemovedForms();
  });
  document.addEventListener("submit", ({ target, defaultPrevented }) => {
    if (!(target instanceof HTMLFormElement) || defaultPrevented || !forms().includes(target)) return;
    if (target.getAttribute("id") === "sign-out") return sessionStorage.clear();
    sessionStorage.setItem(SENT, keyOf(target));
    unsent.delete(keyOf(target));
  });
} else {
  sessionStorage.setItem(SIGNING_IN, "");
}
