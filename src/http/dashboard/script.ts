/** Runs in the browser. Pages are whole without it; it only keeps them up to date. */
export const SCRIPT = `
const REFRESH_MS = 2000;
const TIMEOUT_MS = 5000;
const banner = document.getElementById("offline");
let updatedAt = new Date();
let timer;
let latest = 0;

// Patching in place keeps the focus, the scroll position and any text that is selected.
function patch(live, next) {
  if (live.nodeName !== next.nodeName || live.id !== next.id) return live.replaceWith(next);
  if (live.nodeType !== Node.ELEMENT_NODE) {
    if (live.nodeValue !== next.nodeValue) live.nodeValue = next.nodeValue;
    return;
  }
  if (live.matches("input, select")) return;
  for (const { name } of [...live.attributes]) if (!next.hasAttribute(name)) live.removeAttribute(name);
  for (const { name, value } of next.attributes) if (live.getAttribute(name) !== value) live.setAttribute(name, value);
  const wanted = [...next.childNodes];
  wanted.forEach((child, index) => {
    const twin = child.id && [...live.children].find(({ id }) => id === child.id);
    if (twin && twin !== live.childNodes[index]) live.insertBefore(twin, live.childNodes[index] ?? null);
    const current = live.childNodes[index];
    if (!current || (current.id && current.id !== child.id)) live.insertBefore(child, current ?? null);
    else patch(current, child);
  });
  while (live.childNodes.length > wanted.length) live.lastChild.remove();
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const page = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then((response) => response.text())
    .then((text) => new DOMParser().parseFromString(text, "text/html"), () => undefined);
  if (turn !== latest) return;
  const isLive = !!page?.getElementById("content");
  if (isLive) {
    const focused = document.activeElement;
    for (const id of ["role", "content"]) patch(document.getElementById(id), page.getElementById(id));
    if (focused !== document.activeElement) focused.focus({ preventScroll: true });
    document.title = page.title;
    updatedAt = new Date();
  }
  const warning = isLive ? "" : "Cannot reach the runtime, and still trying. This is how things stood at " + updatedAt.toLocaleTimeString() + ".";
  if (banner.textContent !== warning) banner.textContent = warning;
  banner.hidden = isLive;
  document.body.classList.toggle("disconnected", !isLive);
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", "?" + new URLSearchParams([...new FormData(target.form)].filter(([, value]) => value)));
  refresh();
});
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target === search) return;
  event.preventDefault();
  search.focus();
});
timer = setTimeout(refresh, REFRESH_MS);
`;
