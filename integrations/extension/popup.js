const form = document.querySelector("#lend"), back = document.querySelector("#back");

async function draw() {
  const { lent = false, note = "" } = await chrome.storage.session.get();
  [form.hidden, back.hidden] = [lent, !lent];
  document.querySelector("#note").textContent = note;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const settings = { server: form.server.value.trim(), key: form.key.value.trim() };
  const [tab] = await chrome.tabs.query({ active: true, currentWindow: true });
  await chrome.storage.local.set(settings);
  chrome.runtime.sendMessage({ lend: { tabId: tab.id, ...settings } });
};
back.onclick = () => chrome.runtime.sendMessage({});
chrome.storage.session.onChanged.addListener(draw);

const saved = await chrome.storage.local.get({ server: "http://127.0.0.1:4001", key: "" });
[form.server.value, form.key.value] = [saved.server, saved.key];
draw();
