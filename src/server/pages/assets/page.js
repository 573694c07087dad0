// Keeps a page up to date. Everything else works without it.
// @ts-check
/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

const PAUSE_MS = 2000;

/** The version of the page that is shown, as the server names it. */
let version = "";
/** Counts requests, so that a late answer does not replace a newer one. */
let asked = 0;

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
const all = (selector) => [...document.querySelectorAll(selector)].filter((one) => one instanceof HTMLElement);

/**
 * @param {number} seconds
 * @returns {string}
 */
function span(seconds) {
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}m`;
  return seconds < 172800 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

/** @returns {void} */
function showAges() {
  for (const time of document.querySelectorAll("time")) {
    const age = span(Math.max(0, Math.floor((Date.now() - Date.parse(time.dateTime)) / 1000)));
    const text = time.closest(".age") ? age : `${age} ago`;
    if (time.textContent !== text) time.textContent = text;
  }
}

/**
 * Keeps the keyboard's place, and how far a drawing is scrolled.
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 * @returns {void}
 */
function replace(region, fresh) {
  const active = region.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = [...region.querySelectorAll(".scrolls")].map((one) => one.scrollLeft);
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll(".scrolls").forEach((one, index) => one.scrollLeft = scrolled[index] ?? 0);
  const isSame = (/** @type {Element} */ one) =>
    active !== null && one.id === active.id && one.getAttribute("href") === active.getAttribute("href");
  const again = [...region.querySelectorAll("a, button")].find(isSame);
  if (again instanceof HTMLElement || again instanceof SVGElement) again.focus({ preventScroll: true });
}

/** @returns {Promise<boolean>} whether the daemon answered */
async function refreshRegions() {
  const own = ++asked;
  const response = await fetch(location.href, { headers: { "If-None-Match": version } });
  // Signed out, or the resource is gone: the page that says so is another.
  if ([401, 403, 404].includes(response.status)) location.reload();
  if (response.status !== 200) return response.status === 304;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (own !== asked || getSelection()?.isCollapsed === false && document.activeElement?.id !== "search") return true;
  version = response.headers.get("ETag") ?? "";
  document.title = page.title;
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh) replace(region, fresh);
  }
  return true;
}

/**
 * A plan is never replaced under its reader.
 * @param {HTMLElement} plan
 * @returns {Promise<boolean>} whether the daemon answered
 */
async function checkPlan(plan) {
  const response = await fetch(plan.dataset.watch ?? "");
  if (response.ok && await response.text() !== plan.dataset.token) {
    all("#stale").forEach((notice) => notice.hidden = false);
    all("#decision button").forEach((button) => button.setAttribute("disabled", ""));
  }
  return response.ok;
}

/** @returns {Promise<void>} */
async function refresh() {
  const [plan] = all("[data-watch]");
  const isUp = await (plan ? checkPlan(plan) : refreshRegions()).catch(() => false);
  all("#offline").forEach((notice) => notice.hidden = isUp);
  showAges();
}

/** @returns {Promise<void>} */
async function keepFresh() {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (!document.hidden) await refresh();
  void keepFresh();
}

/**
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function filterAsTyped(form) {
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    const set = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
    history.replaceState(null, "", `/?${new URLSearchParams(set)}`);
    void refresh();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    all("#search").forEach((search) => search.focus());
  });
}

/**
 * @param {HTMLElement} button
 * @returns {void}
 */
function foldAll(button) {
  const changes = [...document.querySelectorAll("details")];
  const isAnyFolded = () => changes.some((change) => !change.open);
  const label = () => button.textContent = isAnyFolded() ? "Unfold all" : "Fold all";
  button.hidden = changes.length === 0;
  button.addEventListener("click", () => {
    const open = isAnyFolded();
    changes.forEach((change) => change.open = open);
  });
  document.addEventListener("toggle", label, true);
  label();
}

showAges();
all("#fold").forEach(foldAll);
all("#filter").filter((one) => one instanceof HTMLFormElement).forEach(filterAsTyped);
if (all("[data-live], [data-watch]").length > 0) {
  document.addEventListener("visibilitychange", () => void refresh());
  void keepFresh();
}
