import { ask, listen, markup, paced, replace, toast } from "./server.js";

const [turns, composer, files, upload] = ["turns", "composer", "files", "upload"].map((id) => document.getElementById(id));
const box = composer.elements.text;
const written = new Map(); // Run -> the reply so far. Its first words can come before its turn is on the page.
const stale = new Set();
const turnOf = (run) => document.getElementById(`turn-${run}`);
const telling = (work) => (event) => work(event).catch((error) => toast(error.message));
const moving = () => turns.querySelectorAll(":is([data-status=queued], [data-status=running], [data-status=waiting])");

function keepingToTheEnd(change) {
  const atEnd = turns.scrollHeight - turns.scrollTop - turns.clientHeight < 80;
  change();
  if (atEnd) turns.scrollTop = turns.scrollHeight;
}

function stream(run) {
  const reply = turnOf(run)?.querySelector(".streaming");
  if (reply) reply.textContent = written.get(run) ?? "";
}

const refresh = paced(async () => {
  for (const run of stale) {
    stale.delete(run);
    const fresh = (await markup(await ask(`/admin/chat/turns/${run}/`))).firstElementChild;
    keepingToTheEnd(() => {
      replace(turnOf(run), fresh);
      stream(run);
    });
  }
}, 100);

function renew(run) {
  if (turnOf(run)) stale.add(Number(run));
  refresh();
}

async function showFiles(folder = files.firstElementChild?.dataset.folder ?? "") {
  files.replaceChildren(await markup(await ask(`/admin/chat/files/?path=${encodeURIComponent(folder)}`)));
}

function form(name, value) {
  const body = new FormData(composer);
  body.set(name, value);
  return body;
}

async function say(text) {
  const { run } = await (await ask(composer.action, form("text", text))).json();
  if (text.trim().toLowerCase() === "/new") return location.reload();
  turns.append(Object.assign(document.createElement("article"), { id: `turn-${run}` }));
  turns.scrollTop = turns.scrollHeight;
  renew(run);
}

composer.addEventListener("submit", telling(async (event) => {
  event.preventDefault();
  const text = box.value;
  box.value = "";
  await say(text).catch((error) => {
    box.value = text + box.value;
    throw error;
  });
}));
box.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  if (box.value.trim()) composer.requestSubmit();
});
document.getElementById("forget").addEventListener("click", telling(() => say("/new")));
document.getElementById("attach").addEventListener("click", () => upload.click());
upload.addEventListener("change", telling(async () => {
  const chosen = [...upload.files];
  upload.value = "";
  for (const file of chosen) {
    const { path } = await (await ask("/admin/chat/files/", form("file", file))).json();
    box.value = `${box.value} ${path} `.trimStart();
  }
  box.focus();
  await showFiles("uploads");
}));
files.addEventListener("click", telling(async ({ target }) => {
  if (target.dataset.open === undefined) return;
  await showFiles(target.dataset.open);
  files.querySelector("a, button")?.focus();
}));
turns.addEventListener("submit", telling(async (event) => {
  event.preventDefault();
  const { run } = event.target.closest(".turn").dataset;
  box.focus();
  await ask(event.target.action, new FormData(event.target, event.submitter)).finally(() => renew(run));
}));

const renewAll = () => moving().forEach((turn) => renew(turn.dataset.run));
listen(({ type, data, run }) => {
  if (type === "chat_delta") {
    written.set(run, (written.get(run) ?? "") + data);
    keepingToTheEnd(() => stream(run));
  } else if (type === "open") {
    renewAll();
  } else if (["agent_flow", "approval", "chat_response"].includes(type)) {
    if (type === "chat_response" || data.event === "tool_call") written.delete(run);
    if (type === "chat_response" && turnOf(run)) showFiles().catch(() => showFiles(""));
    renew(run);
  }
});
setInterval(renewAll, 10000); // Events are hints, and one can be lost.
turns.scrollTop = turns.scrollHeight;
telling(() => showFiles())();
