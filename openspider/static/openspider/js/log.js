// The audit log: goes on searching older entries, and on the live feed adds new ones.
import { ask, listen, markup, paced, toast } from "./server.js";

const PAGE = 30, KEPT = 1000;
const [entries, older, searching, filters, link, hold] =
  ["entries", "older", "searching", "filters", "link", "hold"].map((id) => document.getElementById(id));

async function rows(side) {
  const query = new URLSearchParams(location.search);
  query.set(side, entries.dataset[side]);
  const response = await ask(`/admin/audit/rows/?${query}`);
  entries[side === "after" ? "prepend" : "append"](await markup(response));
  entries.dataset[side] = response.headers.get("X-Cursor");
  return response.headers.get("X-More");
}

async function fill(wanted) {
  older.disabled = true;
  try {
    while (entries.dataset.before && entries.children.length < wanted) {
      searching.textContent = `Searching before entry ${entries.dataset.before}…`;
      await rows("before");
    }
  } catch (error) {
    toast(error.message);
  }
  searching.textContent = "";
  older.disabled = false;
  older.hidden = !entries.dataset.before;
}

older.addEventListener("click", () => fill(entries.children.length + PAGE));
filters.addEventListener("change", (event) => event.target.matches("select") && filters.requestSubmit());

if (link) {
  // The cursor is the last entry seen, so whatever was written while the socket was down comes with the next fetch.
  const follow = paced(async () => {
    while (hold.ariaPressed === "false" && await rows("after"));
    while (entries.children.length > KEPT) {
      entries.lastElementChild.remove();
      entries.dataset.before = entries.lastElementChild.id.replace("entry-", "");
      older.hidden = false;
    }
  }, 250);
  hold.addEventListener("click", () => {
    hold.ariaPressed = String(hold.ariaPressed === "false");
    follow();
  });
  listen(({ type }) => {
    const down = type === "close";
    Object.assign(link, { textContent: down ? "reconnecting" : "live", className: `badge ${down ? "warn" : "good"}` });
    if (type === "open" || type === "audit") follow();
  });
} else {
  fill(PAGE);
}
