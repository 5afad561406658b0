// Keeps the page current without losing the reader's place. Every page works without it.
"use strict";

const EVERY_MS = 30000;

function readerIsBusy() {
  const main = document.querySelector("main");
  const edited = main.querySelector("form[data-edited]");
  const focused = main.contains(document.activeElement) && document.activeElement.matches(":focus-visible");
  return Boolean(edited) || focused || !getSelection().isCollapsed;
}

async function refresh() {
  if (document.hidden) return;
  try {
    const reply = await fetch(location.href, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(EVERY_MS) });
    if (reply.redirected) return location.reload(); // The session has ended.
    if (!reply.ok) throw new Error(reply.statusText);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    document.getElementById("offline").hidden = true;
    if (readerIsBusy()) return;
    for (const details of document.querySelectorAll("details[id]")) {
      fresh.getElementById(details.id)?.toggleAttribute("open", details.open);
    }
    for (const part of ["main", "#updated"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
  } catch {
    document.getElementById("offline").hidden = false;
  }
}

setInterval(refresh, EVERY_MS);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("input", (event) => event.target.form?.setAttribute("data-edited", ""));
