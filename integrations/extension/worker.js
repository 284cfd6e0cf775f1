// Joins one tab's debugger to the server's socket. When either ends, so does the other.
import { allowed } from "./allowlist.js";

const MAX_REPLY = 1000000;
let loan = null;  // { tabId, socket }

async function lend({ tabId, server, key }) {
  await takeBack("");
  const url = URL.parse(server.includes("://") ? server : `http://${server}`);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error("Enter the server's address, such as http://127.0.0.1:4001.");
  if (url.protocol === "http:" && !["127.0.0.1", "localhost", "[::1]"].includes(url.hostname)) {
    throw new Error("A server on another machine needs an https:// address.");
  }
  await chrome.debugger.attach({ tabId }, "1.3").catch((error) => {
    throw new Error(`This tab cannot be lent; choose one that shows a web page. (${error.message})`);
  });
  const socket = new WebSocket(`${url.origin.replace("http", "ws")}/relay?apiKey=${encodeURIComponent(key)}`);
  const mine = (loan = { tabId, socket });
  socket.onclose = () => loan === mine && takeBack("The server could not be reached, or closed the connection.");
  socket.onmessage = async ({ data }) => {
    const message = JSON.parse(data);
    if (loan !== mine) return;
    if (message.type === "cdp") socket.send(await answer(tabId, message.data));
    if (message.type === "lent") show(true, "A tab is lent.");
    if (message.type === "refused") takeBack(message.data);
  };
}

async function answer(tabId, { id, method, params = {} }) {
  if (!(await allowed(method, params))) return JSON.stringify({ id, refused: method });
  try {
    const reply = JSON.stringify({ id, result: await chrome.debugger.sendCommand({ tabId }, method, params) });
    return new Blob([reply]).size > MAX_REPLY ? JSON.stringify({ id, error: "The page is too large to pass on." }) : reply;
  } catch (error) {
    return JSON.stringify({ id, error: error.message });
  }
}

async function takeBack(note) {
  const ended = loan;
  loan = null;
  ended?.socket.close();
  if (ended) await chrome.debugger.detach({ tabId: ended.tabId }).catch(() => {});  // The tab may be gone.
  await show(false, note);
}

function show(lent, note) {
  chrome.action.setBadgeText({ text: lent ? "ON" : "" });
  return chrome.storage.session.set({ lent, note });
}

chrome.debugger.onDetach.addListener(({ tabId }) => loan?.tabId === tabId && takeBack("The tab was closed or taken back."));
chrome.runtime.onMessage.addListener((wish) => {
  (wish.lend ? lend(wish.lend) : takeBack("The tab was taken back.")).catch((error) => show(false, error.message));
});
