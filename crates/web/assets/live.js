// Keeps a page up to date, sends its forms, and gives it its keys.

const POLL_MS = 1000;
/** How long an answer may take before the page says so. */
const LATE_MS = 5000;
const TYPING_MS = 250;

/** What the server last gave for each part, by its id. @type {Map<string, string>} */
const given = new Map();
/** Counts the fetches, so that a slow one never overwrites a later one. */
let fetches = 0;
let typing = 0;

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

/**
 * @param {string} selector
 * @param {ParentNode} within
 * @returns {HTMLElement[]}
 */
function all(selector, within = document) {
  return [...within.querySelectorAll(selector)].filter((one) => one instanceof HTMLElement);
}

/**
 * @param {string} id
 * @param {string} text
 */
function say(id, text) {
  for (const element of all(`#${id}`)) element.textContent = text;
}

function showAges() {
  for (const time of all("time")) {
    const minutes = Math.floor((Date.now() - Date.parse(time.title)) / 60_000);
    const hours = Math.floor(minutes / 60);
    const age = hours >= 48 ? `${Math.floor(hours / 24)} days` : hours ? `${hours} h` : `${minutes} min`;
    const text = minutes < 1 ? "just now" : `${age} ago`;
    if (time.textContent !== text) time.textContent = text;
  }
}

/**
 * Puts a part in the place of its old self, and keeps what the reader has done there.
 * @param {HTMLElement} old
 * @param {HTMLElement} part
 */
function replace(old, part) {
  const focusable = "a, button, summary, pre";
  /** @param {Element | null} one */
  const name = (one) => one?.getAttribute("href") ?? one?.parentElement?.dataset.key ?? `${one?.tagName}#${one?.id}`;
  const focused = old.contains(document.activeElement) ? name(document.activeElement) : undefined;
  const folds = new Map(all("details", old).map((one) => [one.dataset.key, one.hasAttribute("open")]));
  const scrolls = all(".log, .canvas", old).map((one) => {
    const follows = one.matches(".log") && one.scrollTop + one.clientHeight >= one.scrollHeight - 4;
    return { left: one.scrollLeft, top: follows ? 1e9 : one.scrollTop };
  });
  for (const one of all("details", part)) one.toggleAttribute("open", folds.get(one.dataset.key) ?? one.hasAttribute("open"));
  old.replaceWith(part);
  for (const [index, one] of all(".log, .canvas", part).entries()) one.scrollTo(scrolls[index]);
  all(focusable, part).find((one) => name(one) === focused)?.focus({ preventScroll: true });
}

/**
 * Fetches a page, and says so meanwhile if that takes long.
 * @param {string} address
 * @param {RequestInit} request
 */
async function load(address, request = {}) {
  const late = setTimeout(() => say("offline", "Not live: waiting for the cluster"), LATE_MS);
  try {
    const answer = await fetch(address, { ...request, headers: { "x-furrow-live": "1", "content-type": "application/json" } });
    const text = await answer.text();
    const page = new DOMParser().parseFromString(text, "text/html");
    const isSignedOut = answer.status === 401 && !page.querySelector("main");
    say("offline", isSignedOut ? `Signed out. ${text}` : "");
    if (isSignedOut) for (const part of all("main > *")) part.remove();
    return { answer, text, page };
  } finally {
    clearTimeout(late);
  }
}

async function refresh() {
  const number = ++fetches;
  const { answer, page } = await load(location.href);
  const [main] = all("main");
  const parts = all("main > *", page);
  if (number !== fetches || !main || answer.status === 401 && !parts.length) return;
  if (!parts.length) throw new Error("this is no page of the dashboard's");
  document.body.dataset.poll = page.body.dataset.poll;
  for (const old of all("main > *")) if (!parts.some((part) => part.id === old.id)) old.remove();
  for (const [index, part] of parts.entries()) {
    const old = document.getElementById(part.id);
    const isTypedIn = part.id === "filter" && old?.contains(document.activeElement);
    if (!old || (given.get(part.id) !== part.outerHTML && !isTypedIn)) {
      given.set(part.id, part.outerHTML);
      if (old) replace(old, part);
    }
    const now = document.getElementById(part.id) ?? part;
    if (main.children[index] === now) continue;
    main.insertBefore(now, main.children[index] ?? null);
    // An element that is moved loses its place in the text.
    for (const log of all(".log", now)) log.scrollTop = log.scrollHeight;
  }
  showAges();
}

/** A page that is costly to make asks only whether it may still be shown. */
async function poll() {
  const address = document.body.dataset.poll;
  if (!address) return refresh();
  if (address !== "never") say("stale", (await load(address)).page.getElementById("stale")?.textContent ?? "");
}

async function keepLive() {
  if (!document.hidden) await poll().catch(() => say("offline", "Not live: the dashboard does not answer"));
  setTimeout(keepLive, POLL_MS);
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
function fields(form, button = null) {
  return new URLSearchParams([...new FormData(form, button)].filter(([, value]) => value).map(([key, value]) => [key, String(value)]));
}

document.addEventListener("DOMContentLoaded", () => {
  for (const part of all("main > *")) given.set(part.id, part.outerHTML);
  for (const log of all(".log")) log.scrollTop = log.scrollHeight;
  showAges();
  setTimeout(keepLive, POLL_MS);
});

document.addEventListener("input", ({ target }) => {
  const form = target instanceof Element ? target.closest("#filter") : null;
  if (!(form instanceof HTMLFormElement)) return;
  history.replaceState(null, "", `?${fields(form)}`);
  clearTimeout(typing);
  typing = setTimeout(() => refresh().catch(() => {}), document.body.dataset.poll ? TYPING_MS : 0);
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.ask;
  if (question && !confirm(question)) return;
  say("refusal", "");
  say("done", "Sending…");
  try {
    const body = JSON.stringify(Object.fromEntries(fields(form, event.submitter)));
    const { answer, text, page } = await load(form.action, { method: "POST", body });
    if (answer.ok && form.dataset.then) return location.assign(form.dataset.then);
    say("done", answer.ok ? text : "");
    say("refusal", answer.ok ? "" : (page.getElementById("why") ?? page.body).textContent);
  } catch {
    say("done", "");
    say("refusal", "The dashboard did not answer, so this may not have been done");
  }
  await refresh().catch(() => {});
});

// Enter in a field would press the form's first button, whatever the field is for.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target instanceof Element && event.target.matches("#controls input")) event.preventDefault();
});

addEventListener("beforeunload", () => setTimeout(() => say("offline", "Loading…"), POLL_MS));

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || target.id !== "fold") return;
  const changes = all("#changes details");
  const open = !changes.some((one) => one.hasAttribute("open"));
  for (const one of changes) one.toggleAttribute("open", open);
});

// The second half of a double click may land on a page that the first has opened.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("form[method=post] button")) event.preventDefault();
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element) || target.id !== "theme") return;
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
});

document.addEventListener("keydown", (event) => {
  const active = document.activeElement;
  if (event.ctrlKey || event.metaKey || event.altKey || active instanceof HTMLSelectElement) return;
  const rows = all(".row");
  const at = active instanceof HTMLElement ? rows.indexOf(active) : -1;
  /** @type {Record<string, HTMLElement | undefined>} */
  const moves = active instanceof HTMLInputElement
    ? { ArrowDown: rows[0] }
    : { "/": all("[type=search]")[0], j: rows[at + 1], k: rows[at - 1] };
  if (!moves[event.key]) return;
  event.preventDefault();
  moves[event.key]?.focus();
});
