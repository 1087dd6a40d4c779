// Tells when the portal cannot be reached or the session has ended, and holds forms back until they can be sent.
//
// Other scripts dispatch "automat:failed" when a fetch fails, and hear "automat:online" when all is well again.

/** The stream sends an event on connecting, and then at least every 5 s. After this long without one, the page polls. */
const STREAM_TIMEOUT_MS = 7000;
const POLL_INTERVAL_MS = 2000;
const PROBE_TIMEOUT_MS = 15000;
/** A form can be sent again after this long, in case the browser was stopped. The portal still acts only once. */
const RESEND_AFTER_MS = 10000;

/** @typedef {"online" | "offline" | "signed-out"} State */

const page = /** @type {HTMLElement} */ (document.getElementById("page"));
const { session, url } = document.body.dataset;
/** @type {State} */
let state = "online";

/** @param {State} next @returns {void} */
function show(next) {
  const hasRecovered = state !== "online" && next === "online";
  state = next;
  document.body.classList.toggle("is-offline", state !== "online");
  for (const banner of document.querySelectorAll(".connection")) banner.toggleAttribute("hidden", banner.id !== state);
  if (hasRecovered) document.dispatchEvent(new Event("automat:online"));
}

/** The header marks it as no activity of the user's, so it does not keep an idle session alive.
 * @param {string} path @returns {Promise<Response | null>} */
async function fetchAndShowState(path) {
  const options = { headers: { "HX-Request": "true" }, signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) };
  const response = await fetch(path, { ...options, redirect: "manual" }).catch(() => null);
  if (!response || response.status >= 500) show("offline");
  else show(response.status === 401 || response.type === "opaqueredirect" ? "signed-out" : "online");
  return response;
}

/** @param {() => boolean} isDue @param {() => Promise<unknown>} poll @returns {void} */
function pollWhile(isDue, poll) {
  let isPolling = false;
  setInterval(async () => {
    if (isPolling || document.hidden || !isDue()) return;
    isPolling = true;
    await poll().catch(() => show("offline"));
    isPolling = false;
  }, POLL_INTERVAL_MS);
}

/** @returns {boolean} */
function hasTypedText() {
  const fields = /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll("form[method=post] :is(input, textarea)"));
  return [...fields].some((field) => field.type !== "checkbox" && field.value !== field.defaultValue);
}

/** @param {string} url @returns {void} */
function pollWhenStreamFails(url) {
  let lastEventAt = Date.now();
  page.addEventListener("htmx:sse:after:message", (event) => {
    const gone = /** @type {CustomEvent} */ (event).detail.message.event === "gone";
    lastEventAt = gone ? 0 : Date.now();
    if (!gone) show("online");
  });
  page.addEventListener("htmx:sse:error", () => (lastEventAt = 0));
  // If the portal rejects the stream, its error page must not replace this page.
  page.addEventListener("htmx:before:response", (event) => {
    const response = /** @type {CustomEvent} */ (event).detail.ctx.response.raw;
    if (!response.headers.get("Content-Type")?.includes("text/event-stream")) event.preventDefault();
  });
  pollWhile(() => Date.now() - lastEventAt >= STREAM_TIMEOUT_MS, async () => {
    const response = await fetchAndShowState(url);
    if (response?.ok) await htmx.swap({ text: await response.text(), target: page, swap: "innerMorph", sourceElement: page });
    // The page may no longer be seen. It stays only for someone who is in the middle of typing.
    else if (state === "online" || (state === "signed-out" && !hasTypedText())) location.reload();
  });
}

/** Sends each form only after checking that it can arrive, because the browser would replace it with an error page.
 * @param {string} session @returns {void} */
function guardForms(session) {
  let busyUntil = 0;
  let isChecked = false;
  addEventListener("pageshow", () => (busyUntil = 0));
  document.addEventListener("submit", async (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    if (isChecked || event.defaultPrevented || form.getAttribute("method") !== "post" || form.id === "sign-out") return;
    event.preventDefault();
    if (Date.now() < busyUntil) return;
    busyUntil = Infinity;
    await fetchAndShowState(session);
    const canSend = state === "online" && form.isConnected && event.submitter?.isConnected !== false;
    busyUntil = canSend ? Date.now() + RESEND_AFTER_MS : 0;
    if (!canSend) return;
    isChecked = true;
    form.requestSubmit(event.submitter);
    isChecked = false;
  });
}

if (session && url) {
  guardForms(session);
  document.addEventListener("automat:failed", () => fetchAndShowState(session));
  pollWhile(() => state !== "online", () => fetchAndShowState(session));
  if (page.hasAttribute("hx-sse:connect")) pollWhenStreamFails(url);
}
