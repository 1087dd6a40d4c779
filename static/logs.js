// The logs page: starts at the end of the log, and follows it on request.

/** The page keeps this much of a log that it follows. */
const MAX_CHARACTERS = 512 * 1024;
// eslint-disable-next-line no-control-regex
const ESCAPE_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;

const log = /** @type {HTMLElement} */ (document.getElementById("log"));
const state = /** @type {HTMLElement} */ (document.getElementById("log-state"));
const button = document.getElementById("follow");
/** @type {AbortController | null} */
let following = null;

/** Keeps the end in view, unless the reader has scrolled up. @param {string} text @returns {void} */
function show(text) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  log.textContent = text.replace(ESCAPE_CODES, "");
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

/** @param {string} url @param {AbortSignal} signal @returns {Promise<string>} Why it has ended. */
async function follow(url, signal) {
  const response = await fetch(url, { signal });
  if (!response.ok || !response.body) return (await response.json()).detail;
  state.textContent = "Following. New lines appear as the container writes them.";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    text = (text + chunk.value).slice(-MAX_CHARACTERS);
    show(text);
  }
  return "The log has ended, because the container has stopped.";
}

button?.addEventListener("click", async () => {
  if (following) return following.abort();
  const { signal } = (following = new AbortController());
  button.textContent = "Stop following";
  const interrupted = () => (signal.aborted ? "No longer following." : "The connection was lost. Press Follow to go on.");
  state.textContent = await follow(button.dataset.url ?? "", signal).catch(interrupted);
  following = null;
  button.textContent = "Follow";
});
button?.removeAttribute("hidden");
log.scrollTop = log.scrollHeight;
