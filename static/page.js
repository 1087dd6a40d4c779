// Enhancements for every page: local times, copy buttons, and polling when the event stream fails.

/** The stream sends an event on connecting, and then at least every 5 s. After this long without one, the page polls. */
const STREAM_TIMEOUT_MS = 7000;
const POLL_INTERVAL_MS = 2000;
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

/** @param {boolean} offline @returns {void} */
function showOffline(offline) {
  document.body.classList.toggle("is-offline", offline);
  document.getElementById("offline")?.toggleAttribute("hidden", !offline);
}

/** @returns {void} */
function pollWhenStreamFails() {
  let lastEventAt = Date.now();
  let polling = false;
  page.addEventListener("htmx:sse:after:message", (event) => {
    const gone = /** @type {CustomEvent} */ (event).detail.message.event === "gone";
    lastEventAt = gone ? 0 : Date.now();
    if (!gone) showOffline(false);
  });
  page.addEventListener("htmx:sse:error", () => (lastEventAt = 0));
  // If the portal rejects the stream, its error page must not replace this page.
  page.addEventListener("htmx:before:response", (event) => {
    const response = /** @type {CustomEvent} */ (event).detail.ctx.response.raw;
    if (!response.headers.get("Content-Type")?.includes("text/event-stream")) event.preventDefault();
  });
  setInterval(async () => {
    if (polling || document.hidden || Date.now() - lastEventAt < STREAM_TIMEOUT_MS) return;
    polling = true;
    try {
      const response = await fetch(location.href, { headers: { "HX-Request": "true" }, redirect: "manual", signal: AbortSignal.timeout(STREAM_TIMEOUT_MS) });
      showOffline(response.status >= 500);
      if (response.ok) await htmx.swap({ text: await response.text(), target: page, swap: "innerMorph", sourceElement: page });
      else if (response.status < 500) location.reload();
    } catch {
      showOffline(true);
    }
    polling = false;
  }, POLL_INTERVAL_MS);
}

document.addEventListener("click", async (event) => {
  const button = /** @type {Element} */ (event.target).closest(".copy");
  const source = button?.previousElementSibling;
  if (!button || !source) return;
  try {
    await navigator.clipboard.writeText(source.textContent ?? "");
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
  if (!response?.ok && response?.status !== 409) return form.submit();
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
if (page.hasAttribute("hx-sse:connect")) pollWhenStreamFails();
