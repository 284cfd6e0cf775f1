// The only script that runs in a page for an agent. It runs in a world of its own, which the page's scripts cannot
// reach, and what the model wrote comes in as values.
function page(action, given) {
  const MAX_CONTROLS = 500, MAX_CHARACTERS = 200000, MAX_URL = 8000;
  const CONTROLS = `a[href], iframe[src], button, input:not([type=hidden], [type=file]), textarea, select, summary,
    [contenteditable=""], [contenteditable=true], [onclick], [role=button], [role=link], [role=checkbox], [role=tab],
    [role=menuitem], [role=option], [role=radio], [role=switch]`;
  const LEAVES = "input, textarea, select, iframe";
  const state = (globalThis.openspider ??= watch());

  function watch() {
    const fresh = { numbers: new WeakMap(), elements: new Map(), changes: 0 };
    new MutationObserver(() => fresh.changes++).observe(document, { subtree: true, childList: true, characterData: true });
    return fresh;
  }

  // A form's fields shadow its own members, as <input name="action"> does, so those are read from the prototype.
  const own = (node, name) => Reflect.get(Element.prototype, name, node);
  const ask = (node, method, ...values) => Element.prototype[method].call(node, ...values);
  const short = (text) => (text ?? "").replace(/\s+/g, " ").trim().slice(0, 80).toWellFormed();
  const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const absolute = (url) => (URL.parse(url, document.baseURI)?.href ?? "about:invalid").slice(0, MAX_URL + 1);
  const submits = (element) => element.matches("button, input") && ["submit", "image"].includes(element.type);

  function submitter(form) {
    return [...Reflect.get(HTMLFormElement.prototype, "elements", form)].find(submits);
  }

  function kindOf(element) {
    if (element.matches("select")) return "menu";
    if (element.matches("textarea") || element.isContentEditable) return "field";
    if (element.matches("input")) {
      if (["checkbox", "radio"].includes(element.type)) return element.type;
      return ["submit", "image", "button", "reset"].includes(element.type) ? "button" : "field";
    }
    const url = linkOf(element);
    const here = url.includes("#") && url.split("#")[0] === location.href.split("#")[0];
    return url && !here && !url.startsWith("javascript:") ? "link" : "button";
  }

  function linkOf(element) {
    const written = element.matches("iframe") ? element.src : element.closest("a[href]")?.getAttribute("href");
    return written == null ? "" : absolute(written);
  }

  // Where using it leads: a link's address, or that of the form that it can submit.
  function targetOf(element, kind) {
    if (kind === "link") return linkOf(element);
    const acting = element.closest("button, input, select, textarea") ?? element.closest("label")?.control ?? element;
    const form = acting.form instanceof HTMLFormElement ? acting.form : null;
    const button = kind === "button" ? submits(acting) && acting : form && submitter(form);
    if (!form || (kind === "button" && !button)) return "";
    return absolute(((button && button.getAttribute("formaction")) ?? ask(form, "getAttribute", "action")) || location.href);
  }

  function describe(element) {
    const kind = kindOf(element), attribute = (name) => element.getAttribute(name);
    const names = [attribute("aria-label"), element.labels?.[0]?.innerText];
    if (kind === "button" || kind === "link") names.unshift(element.matches("input") ? element.value : element.innerText);
    names.push(...["placeholder", "title", "alt", "name"].map(attribute), element.querySelector("img")?.alt);
    return { kind, label: names.map(short).find(Boolean) ?? "", target: targetOf(element, kind) };
  }

  function contents(element, kind) {
    if (kind === "checkbox" || kind === "radio") return element.checked ? " (on)" : " (off)";
    if (kind === "menu") {
      return ` = ${short(element.selectedOptions[0]?.text)}, of ${[...element.options].slice(0, 50).map((one) => short(one.text)).join(" / ")}`;
    }
    if (kind !== "field" || !element.value) return "";
    const secret = element.type === "password" || /cc-|one-time|password/.test(element.autocomplete);
    return secret ? " (filled)" : ` = ${short(element.value)}`;
  }

  // The visible part of the page as plain HTML, with each control's number in its place.
  function read(next) {
    const parts = [], controls = {};
    let room = MAX_CHARACTERS, count = 0;
    const put = (text) => (parts.push(text.slice(0, Math.max(room, 0))), (room -= text.length));

    function walk(node, shown) {
      if (room <= 0) return;
      if (node instanceof Text) return shown && put(escaped(node.data));
      if (!(node instanceof Element)) return;
      const style = getComputedStyle(node), box = ask(node, "getBoundingClientRect"), name = own(node, "localName");
      const boxed = style.display !== "contents";
      if (boxed && !ask(node, "checkVisibility")) return;
      const clipped = (box.width <= 1 || box.height <= 1) && style.overflow !== "visible" && name !== "body";
      const away = box.right + scrollX < -999 || box.bottom + scrollY < -9999;
      // Sites draw their own tick boxes over a real one that they hide.
      if (boxed && (clipped || away || +style.opacity < 0.1) && !(name === "input" && node.labels?.length)) return;
      const visible = style.visibility === "visible";
      const control = visible && !["form", "body"].includes(name) && node.matches(CONTROLS) && !node.disabled;
      if (control && count++ < MAX_CONTROLS) {
        if (!state.numbers.has(node)) state.numbers.set(node, next++);
        const number = state.numbers.get(node), { kind, label } = (controls[number] = describe(node));
        state.elements.set(number, new WeakRef(node));
        room -= controls[number].target.length;
        const whole = node.matches(LEAVES) || (kind !== "field" && node.textContent.trim().length <= 80 && !node.querySelector(CONTROLS));
        put(escaped(` [${number} ${kind}${whole ? `: ${label}${contents(node, kind)}` : ""}] `));
        if (whole) return;
      }
      if (ask(node, "matches", LEAVES)) return;
      const kept = /^(h[1-6]|li|nav|aside|footer|pre|br|table|tr|td|th)$/.test(name);
      const tag = kept ? name : /^(inline|contents|table-)/.test(style.display) ? "" : "div";
      const legible = visible && parseFloat(style.fontSize) > 1 && !/^rgba\(.*, 0\)$/.test(style.color);
      const slotted = name === "slot" ? node.assignedNodes() : [];
      if (tag) put(`<${tag}>`);
      for (const child of slotted.length ? slotted : own(own(node, "shadowRoot") ?? node, "childNodes")) walk(child, legible);
      if (tag && tag !== "br") put(`</${tag}>`);
    }

    if (document.body) walk(document.body, true);
    const status = performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0;
    const cut = room <= 0 || count > MAX_CONTROLS;
    return { url: location.href, title: short(document.title), html: parts.join("").toWellFormed(), controls, status, cut };
  }

  // The check and the act share one turn of the page's event loop, and the check is made again after each event that
  // lets the page's own scripts run.
  function use({ number, url, control, text, submit }) {
    const element = state.elements.get(number)?.deref();
    const same = () => element?.isConnected && location.href === url &&
      Object.entries(describe(element)).every(([name, value]) => control[name] === value);
    const fire = (Kind, type, more) => element.dispatchEvent(new Kind(type, { bubbles: true, cancelable: true, composed: true, ...more }));
    if (!same()) return "changed";
    if (control.kind === "link") return "done";  // The server opens the address that it judged.
    element.scrollIntoView({ block: "center", behavior: "instant" });
    element.focus();
    if (text === null) {
      for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup"]) fire(PointerEvent, type, { pointerType: "mouse" });
      if (!same()) return "moved";
      fire(PointerEvent, "click", { detail: 1 });
      return "done";
    }
    if (!same() || element.getRootNode().activeElement !== element) return "changed";
    if (!fill(element, text, fire)) return "unfit";
    fire(Event, "change");
    if (!submit) return "done";
    const enter = { key: "Enter", code: "Enter", keyCode: 13, charCode: 13 };
    if (targetOf(element, control.kind) !== control.target) return "moved";
    const usual = fire(KeyboardEvent, "keydown", enter) && fire(KeyboardEvent, "keypress", enter);
    fire(KeyboardEvent, "keyup", enter);
    if (usual && element.form) {
      if (targetOf(element, control.kind) !== control.target) return "moved";
      HTMLFormElement.prototype.requestSubmit.call(element.form, submitter(element.form));
    }
    return "done";
  }

  function fill(element, text, fire) {
    if (element.matches("select")) {
      const option = [...element.options].find((one) => short(one.text).toLowerCase() === short(text).toLowerCase());
      if (!option) return false;
      option.selected = true;
    } else if (/^(date|time|month|week|color|range)/.test(element.type ?? "") && !element.readOnly) {
      element.value = text;
      if (element.value !== text) return false;
    } else {
      element.isContentEditable ? getSelection().selectAllChildren(element) : element.select();
      return document.execCommand(text ? "insertText" : "delete", false, text) || !text;
    }
    fire(Event, "input");
    return true;
  }

  if (action === "read") return read(given);
  if (action === "use") return use(given);
  const clip = { x: scrollX, y: scrollY, width: innerWidth, height: innerHeight };
  clip.scale = Math.min(1, 1280 / Math.max(innerWidth, innerHeight) / devicePixelRatio);
  return { url: location.href, loaded: document.readyState === "complete", changes: state.changes, clip };
}
