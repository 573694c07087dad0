// Keeps a page up to date. Everything else works without it.
// @ts-check
/// <reference lib="dom" />
/// <reference lib="dom.iterable" />

const PAUSE_MS = 2000;
/** A frozen daemon takes the connection, and never answers. */
const PATIENCE_MS = 8000;
/** Below this, the graph's labels are too small to read, and it scrolls instead. */
const SMALLEST_SCALE = 0.8;

/** The version of the page that is shown, as the server names it. */
let version = "";
/** Counts requests, so that a late answer does not replace a newer one. */
let asked = 0;
/** Whether a decision is on its way. */
let isDeciding = false;

/**
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
const all = (selector) => [...document.querySelectorAll(selector)].filter((one) => one instanceof HTMLElement);

/** Each live region as the server last sent it, by id. One that has not changed is left alone. */
const sent = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));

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

/** @returns {void} */
function fitGraph() {
  const graph = document.querySelector("svg.graph");
  if (!(graph instanceof SVGSVGElement)) return;
  const [width, height] = [graph.width.baseVal.value, graph.height.baseVal.value];
  graph.setAttribute("viewBox", `0 0 ${width} ${height}`);
  graph.style.width = `clamp(${width * SMALLEST_SCALE}px, 100%, ${width}px)`;
  graph.style.height = "auto";
}

/**
 * Scrolls each drawing that is too wide to what its reader came for.
 * @returns {void}
 */
function aimDrawings() {
  for (const frame of all(".scrolls")) {
    const wanted = [".node.focus", ".node.failed", ".node.approval", ".now"];
    const box = wanted.map((selector) => frame.querySelector(selector)).find(Boolean)?.getBoundingClientRect();
    if (box) frame.scrollLeft += box.left + box.width / 2 - frame.getBoundingClientRect().left - frame.clientWidth / 2;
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
  sent.set(region.id, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  fitGraph();
  region.querySelectorAll(".scrolls").forEach((one, index) => one.scrollLeft = scrolled[index] ?? 0);
  const isSame = (/** @type {Element} */ one) =>
    active !== null && one.id === active.id && one.getAttribute("href") === active.getAttribute("href");
  const again = [...region.querySelectorAll("a, button")].find(isSame);
  if (again instanceof HTMLElement || again instanceof SVGElement) again.focus({ preventScroll: true });
}

/**
 * Signed out, or the resource is gone: the page that says so is another.
 * @param {Response} response
 * @returns {boolean} whether that page is on its way
 */
function leaveIfRefused(response) {
  const isRefused = [401, 403, 404].includes(response.status);
  if (isRefused) location.reload();
  return isRefused;
}

/**
 * @param {HTMLElement} region
 * @returns {boolean} whether someone may be about to copy from it
 */
function hasSelection(region) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(region, true);
}

/** @returns {Promise<boolean>} whether the daemon answered */
async function refreshRegions() {
  const own = ++asked;
  const response = await fetch(location.href, {
    headers: { "If-None-Match": version },
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (leaveIfRefused(response)) return true;
  if (response.status !== 200) return response.status === 304;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (own !== asked || all("[data-live]").some(hasSelection)) return true;
  version = response.headers.get("ETag") ?? "";
  document.title = page.title;
  for (const region of all("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh && fresh.innerHTML !== sent.get(region.id)) replace(region, fresh);
  }
  return true;
}

/**
 * A plan is never replaced under its reader.
 * @param {HTMLElement} plan
 * @returns {Promise<boolean>} whether the daemon answered
 */
async function checkPlan(plan) {
  const response = await fetch(plan.dataset.watch ?? "", { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) return leaveIfRefused(response);
  const isStale = await response.text() !== plan.dataset.token;
  // The reader's own decision is no news to them.
  if (isDeciding) return true;
  all("#stale").forEach((notice) => notice.hidden = !isStale);
  all("#decision button").forEach((button) => button.toggleAttribute("disabled", isStale));
  return true;
}

/**
 * A second click would be told that nothing was decided, although the first one did decide.
 * @param {HTMLElement} form
 * @returns {void}
 */
function decideOnce(form) {
  const setDeciding = (/** @type {boolean} */ is) => {
    isDeciding = is;
    form.ariaBusy = String(is);
  };
  form.addEventListener("submit", (event) => {
    if (isDeciding) return event.preventDefault();
    setDeciding(true);
    // The reader may stop the request, and stay.
    setTimeout(() => setDeciding(false), 5 * PAUSE_MS);
  });
  addEventListener("pageshow", () => setDeciding(false));
}

/**
 * Keeps a comment while its writer looks elsewhere, or reads a newer plan.
 * @param {HTMLTextAreaElement} box
 * @returns {void}
 */
function keepComment(box) {
  const place = `comment ${location.pathname}`;
  box.value ||= sessionStorage.getItem(place) ?? "";
  box.addEventListener("input", () => sessionStorage.setItem(place, box.value));
  box.form?.addEventListener("submit", () => sessionStorage.removeItem(place));
}

/**
 * @param {HTMLElement} button
 * @returns {void}
 */
function tickAll(button) {
  button.hidden = false;
  const boxes = all(".waiting input").filter((one) => one instanceof HTMLInputElement);
  button.addEventListener("click", () => boxes.forEach((box) => box.checked = true));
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
    if (all("[data-live]").some(hasSelection)) getSelection()?.removeAllRanges();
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
  const changes = [...document.querySelectorAll("details")].filter((one) => one.classList.contains("change"));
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
fitGraph();
aimDrawings();
all("#fold").forEach(foldAll);
all("#decision").forEach(decideOnce);
all("#filter").filter((one) => one instanceof HTMLFormElement).forEach(filterAsTyped);
all("#comment").filter((one) => one instanceof HTMLTextAreaElement).forEach(keepComment);
all("#all").forEach(tickAll);
if (all("main [data-live], [data-watch]").length > 0) {
  document.addEventListener("visibilitychange", () => void refresh());
  void keepFresh();
}
