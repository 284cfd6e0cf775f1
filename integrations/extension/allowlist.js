// The server makes the same check, from the same two files.
const file = (name) => fetch(chrome.runtime.getURL(name));
const loaded = Promise.all([file("allowlist.json").then((reply) => reply.json()), file("page.js").then((reply) => reply.text())]);

export const isWeb = (url) => /^https?:\/\//.test(url);

export async function allowed(method, params) {
  const [methods, script] = await loaded;
  if (!Object.hasOwn(methods, method) || !Object.keys(params).every((name) => methods[method].includes(name))) return false;
  if (method === "Page.navigate") return isWeb(params.url);
  return method !== "Runtime.callFunctionOn" || params.functionDeclaration === script;
}
