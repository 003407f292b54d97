// The pages work without this. It adds the viewer's zone, shareable addresses, modals and refreshing.
"use strict";

const REFRESH_MS = 15000;
// While a page waits for the worker, which it marks with `data-busy`.
const BUSY_REFRESH_MS = 2000;
// How long a form that was sent ignores clicks. It needs an end, since a download leaves the page as it is.
const SENDING_MS = 5000;
const SCROLLING = ".y-scroll, .y-log";

function tellZone() {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const cookie = `yres_zone=${encodeURIComponent(zone)}`;
  if (document.cookie.split("; ").includes(cookie)) return;
  document.cookie = `${cookie}; path=/; max-age=31536000; samesite=lax`;
  const shown = document.querySelector("[data-zone]")?.dataset.zone ?? zone;
  if (shown !== zone && document.cookie.includes(cookie)) location.reload();
}

function setParameter(name, value) {
  const url = new URL(location);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(history.state, "", url);
}

async function fetchPage(url) {
  const response = await fetch(url, { redirect: "error" });
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Whether swapping a region would take away the reader's selection, or what they are typing.
function isInUse(region) {
  const selection = getSelection();
  const isTyping = region.contains(document.activeElement) && document.activeElement.matches("input, select, textarea");
  return isTyping || (!selection.isCollapsed && selection.containsNode(region, true));
}

// Swaps a region's content, and keeps what the reader opened, scrolled and focused.
function swap(region, fresh) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const all = (selector) => [...region.querySelectorAll(selector)];
  const identity = (element) => element.href || element.parentElement.id || element.textContent;
  const scrolled = all(SCROLLING).map((box) => [box.scrollLeft, box.scrollTop]);
  for (const details of all("details[id]")) {
    fresh.ownerDocument.getElementById(details.id)?.toggleAttribute("open", details.open);
  }
  region.replaceChildren(...fresh.childNodes);
  all(SCROLLING).forEach((box, index) => box.scrollTo(...(scrolled[index] ?? [0, 0])));
  const same = focused && all(focused.tagName).find((element) => identity(element) === identity(focused));
  same?.focus({ preventScroll: true });
}

// An icon is a word in a special font, which a screen reader would read out.
function hideSidebarIcons() {
  for (const icon of document.querySelectorAll("#nav-sidebar :is(a, h2) .material-symbols-outlined")) {
    icon.ariaHidden = "true";
  }
}

// Unfold's groups, account menu and theme switch answer only to a mouse.
function openSidebarToKeyboard() {
  for (const control of document.querySelectorAll("#nav-sidebar [x-on\\:click]")) {
    control.tabIndex = 0;
    control.role = "button";
    control.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      control.click();
    });
  }
  document.querySelector("#nav-sidebar-apps a.active")?.setAttribute("aria-current", "page");
}

async function refresh() {
  if (document.hidden || !document.querySelector("#content [data-live]")) return;
  const address = location.href;
  try {
    const page = await fetchPage(address);
    if (address !== location.href) return;
    let isPaused = false;
    for (const region of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(region.id);
      if (fresh && isInUse(region)) isPaused = true;
      else if (fresh) swap(region, fresh);
    }
    document.getElementById("paused").hidden = !isPaused;
    // The sidebar's links hold its counts.
    for (const link of page.querySelectorAll("#nav-sidebar-apps a")) {
      const shown = document.querySelector(`#nav-sidebar-apps a[href="${link.getAttribute("href")}"]`);
      shown?.replaceChildren(...link.childNodes);
    }
    hideSidebarIcons();
  } catch {
    document.getElementById("stale").hidden = false;
  }
}

// The server draws a modal when the address names it, so that a link to one can be shared.
function showModal(dialog) {
  dialog.close();
  dialog.showModal();
  dialog.addEventListener("close", () => {
    if (dialog.open) return;
    if (!dialog.isConnected) return;
    dialog.remove();
    // Opening it in place added an entry to the history, so that Back closes it.
    if (history.state?.modal) history.back();
    else setParameter(dialog.dataset.parameter, null);
  });
  dialog.addEventListener("click", (event) => {
    if (event.target !== dialog && !event.target.closest("[data-close]")) return;
    event.preventDefault();
    dialog.close();
  });
}

async function openModal(href) {
  try {
    const dialog = (await fetchPage(href)).querySelector("dialog.y-modal");
    const name = dialog.dataset.parameter;
    document.querySelector("dialog.y-modal")?.remove();
    document.querySelector(".y-page").append(dialog);
    if (!history.state?.modal) history.pushState({ modal: true }, "");
    setParameter(name, new URL(href).searchParams.get(name));
    showModal(dialog);
  } catch {
    location.assign(href);
  }
}

function resume() {
  const paused = document.getElementById("paused");
  if (!paused || paused.hidden || [...document.querySelectorAll("[data-live]")].some(isInUse)) return;
  paused.hidden = true;
  refresh();
}

addEventListener("popstate", () => {
  if (history.state?.modal) return openModal(location.href);
  const dialog = document.querySelector("dialog.y-modal");
  if (dialog && !new URL(location).searchParams.has(dialog.dataset.parameter)) dialog.remove();
});
document.addEventListener("selectionchange", resume);
document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll(".y-menu[open]")) {
    if (!menu.contains(event.target)) menu.open = false;
  }
  const link = event.target.closest("a[data-modal]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    openModal(link.href);
  }
});
// A second click would replace the reply to the first, which may be the only sight of a new key.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.getAttribute("method")?.toLowerCase() !== "post") return;
  if (form.ariaBusy) return event.preventDefault();
  form.ariaBusy = "true";
  setTimeout(() => (form.ariaBusy = null), SENDING_MS);
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector(".y-menu[open]")?.removeAttribute("open");
});

const environment = document.getElementById("environment")?.dataset.environment;
if (environment) setParameter("environment", environment);
tellZone();
hideSidebarIcons();
openSidebarToKeyboard();
setInterval(refresh, REFRESH_MS);
setInterval(() => document.querySelector("[data-busy]") && refresh(), BUSY_REFRESH_MS);
document.addEventListener("visibilitychange", refresh);
// The theme hides the page until its own script has run.
addEventListener("load", () => {
  document.querySelectorAll("dialog.y-modal").forEach(showModal);
  const chosen = document.querySelector(".y-scroll [aria-current]");
  const box = chosen?.closest(".y-scroll");
  if (box && chosen.offsetTop > box.clientHeight * 0.8) box.scrollTop = chosen.offsetTop - box.clientHeight / 2;
});
