// Enhancements for every page: local times, copy buttons, the search shortcut, and panels that load on their own.

const PANEL_INTERVAL_MS = 10000;
/** The portal caches what it reads from the cluster for this long, so an earlier refresh would show nothing new. */
const CLUSTER_CACHE_MS = 3000;

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat("en", { numeric: "always" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
const page = /** @type {HTMLElement} */ (document.getElementById("page"));

/** @returns {void} */
function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at.getTime() - Date.now()) / 1000;
    const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? ["second", 1];
    time.title = exact.format(at);
    if (time.closest(".exact")) time.textContent = time.title;
    else time.textContent = Math.abs(seconds) < 5 ? "just now" : relative.format(Math.round(seconds / length), unit);
  }
}

document.addEventListener("click", async (event) => {
  const button = /** @type {Element} */ (event.target).closest(".copy");
  const source = button?.previousElementSibling;
  if (!button || !source) return;
  try {
    await navigator.clipboard.writeText(source.getAttribute("data-copy") ?? source.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    // The clipboard API needs https. Select the text instead, ready for Ctrl-C.
    getSelection()?.selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

// A form with data-into="ID" shows its response in that element, and leaves the rest of the page as it is.
document.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const target = document.getElementById(form.dataset.into ?? "");
  if (!target) return;
  event.preventDefault();
  const version = versionOf(target);
  const response = await fetch(form.action, { method: "POST", headers: { "HX-Request": "true" }, redirect: "manual" }).catch(() => null);
  if (!response || response.type === "opaqueredirect") return void document.dispatchEvent(new Event("automat:failed"));
  if (!response.ok && response.status !== 409) return form.submit();
  target.innerHTML = await response.text();
  target.dataset.revealedAt = version;
  clearOutdatedCredentials();
});

/** @param {Element} element @returns {string} */
function versionOf(element) {
  return element.closest("[data-version]")?.getAttribute("data-version") ?? "";
}

/** A rotation makes revealed credentials wrong, so they go as soon as the resource changes. @returns {void} */
function clearOutdatedCredentials() {
  const revealed = document.querySelector("[data-revealed-at]");
  if (!(revealed instanceof HTMLElement) || revealed.dataset.revealedAt === versionOf(revealed)) return;
  delete revealed.dataset.revealedAt;
  revealed.innerHTML = '<p class="note">The resource has changed, so its credentials may have too. Reveal them again.</p>';
}
page.addEventListener("htmx:after:swap", clearOutdatedCredentials);

// A panel with data-from="URL" shows live objects. Streams never read the cluster, so the panel is fetched
// separately: soon after the page changes, and at an interval while the page is visible.
let panelDueAt = Date.now() + PANEL_INTERVAL_MS;
page.addEventListener("htmx:after:swap", (event) => {
  if (event.target === page) panelDueAt = Math.min(panelDueAt, Date.now() + (document.querySelector("[data-from]:empty") ? 0 : CLUSTER_CACHE_MS));
});
setInterval(async () => {
  const panel = document.querySelector("[data-from]");
  if (!(panel instanceof HTMLElement) || document.hidden || Date.now() < panelDueAt) return;
  panelDueAt = Date.now() + PANEL_INTERVAL_MS;
  const response = await fetch(panel.dataset.from ?? "", { headers: { "HX-Request": "true" }, redirect: "manual" }).catch(() => null);
  if (response?.ok) await htmx.swap({ text: await response.text(), target: panel, swap: "innerMorph", sourceElement: panel });
}, 500);

document.addEventListener("htmx:after:swap", showTimes);
setInterval(showTimes, 5000);
showTimes();

// A page that answers a form once, with a refusal or a new token, becomes an ordinary page for reload and Back.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", document.body.dataset.url);

// A details element with data-remembered stays as it was left.
for (const details of document.querySelectorAll("details")) {
  if (!details.hasAttribute("data-remembered")) continue;
  details.open = localStorage.getItem(details.id) === "open";
  details.addEventListener("toggle", () => localStorage.setItem(details.id, details.open ? "open" : "closed"));
}

// "/" and Ctrl-K go to the search box. "/" is ordinary text in a field.
document.addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.matches("input:not([type=checkbox]), textarea, select");
  const isShortcut = event.ctrlKey || event.metaKey ? event.key === "k" : event.key === "/" && !isTyping;
  const search = document.getElementById("search");
  if (!isShortcut || !(search instanceof HTMLInputElement)) return;
  event.preventDefault();
  search.focus();
  search.select();
});

// A checkbox with data-ticks="NAME" ticks all the others with that name.
document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || !target.dataset.ticks) return;
  for (const box of document.getElementsByName(target.dataset.ticks)) if (box instanceof HTMLInputElement) box.checked = target.checked;
});
