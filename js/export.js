// The Export menu. The kernel generates each file on request, so nothing is stored in the notebook or on the server.

/**
 * @typedef {{heading: string, label: string, suffix: string}} Item An item with a `suffix` opens a file.
 * @typedef {{request_id: string, name?: string, note?: string, text?: string}} Response
 */

// Below Tornado's default limit of 10 MB per message. A larger message would close the connection.
const MAX_FILE_BYTES = 9_000_000;

/** @param {string} name @param {BlobPart[]} buffers */
function downloadFile(name, buffers) {
  const href = URL.createObjectURL(new Blob(buffers));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {RenderContext} context */
function render({ model, el, isConnected }) {
  el.classList.add("cw-export");
  const toggleButton = appendElement(el, "button");
  const menu = appendElement(el, "div", { className: "cw-popup" });
  const notice = appendElement(el, "div", { className: "cw-popup cw-notice", role: "status", hidden: true });
  /** @type {Set<string>} */
  const pendingIds = new Set();

  /** @param {boolean} isOpen */
  function setOpen(isOpen) {
    menu.hidden = !isOpen;
    toggleButton.ariaExpanded = String(isOpen);
    toggleButton.textContent = pendingIds.size ? "Exporting… ▾" : "Export ▾";
  }

  /** @param {string} text @param {string} [code] */
  function showNotice(text, code) {
    notice.replaceChildren();
    appendElement(notice, "p", { textContent: text });
    if (code) appendElement(notice, "pre", { textContent: code });
    appendElement(notice, "button", { textContent: "Close", onclick: closePopups });
    notice.hidden = false;
  }

  function closePopups() {
    toggleButton.focus();
    notice.hidden = true;
    setOpen(false);
  }

  /** @param {Item} item @param {ArrayBuffer[]} [buffers] */
  function sendRequest({ heading, label }, buffers) {
    if (!isConnected()) return showNotice("The kernel is disconnected, so nothing can be exported.");
    const requestId = Math.random().toString(36);
    pendingIds.add(requestId);
    model.send({ heading, label, request_id: requestId }, undefined, buffers);
    setOpen(false);
  }

  /** @param {Item} item */
  function chooseFile(item) {
    const input = Object.assign(document.createElement("input"), { type: "file", accept: item.suffix });
    input.onchange = async () => {
      const file = input.files?.[0];
      if (!file) return;
      if (file.size > MAX_FILE_BYTES) return showNotice(`${file.name} exceeds the limit of ${MAX_FILE_BYTES / 1e6} MB.`);
      sendRequest(item, [await file.arrayBuffer()]);
    };
    input.click();
  }

  /** @param {string} text */
  async function copyText(text) {
    try {
      await navigator.clipboard.writeText(text);
      showNotice("Copied to the clipboard:", text);
    } catch {
      showNotice("The browser denied access to the clipboard. Select and copy these lines:", text);
    }
  }

  /** @param {Response} response @param {DataView<ArrayBuffer>[]} buffers */
  function handleResponse({ request_id, name, note, text }, buffers) {
    // Every view of the model receives the response.
    if (!pendingIds.delete(request_id)) return;
    setOpen(!menu.hidden);
    if (name) downloadFile(name, buffers);
    if (note) showNotice(note);
    if (text) copyText(text);
  }

  let section = menu;
  for (const item of /** @type {Item[]} */ (model.get("items"))) {
    if (section.ariaLabel !== item.heading) section = appendElement(menu, "div", { role: "group", ariaLabel: item.heading });
    appendElement(section, "button", { textContent: item.label }).onclick = () => {
      closePopups();
      (item.suffix ? chooseFile : sendRequest)(item);
    };
  }
  toggleButton.onclick = () => {
    notice.hidden = true;
    setOpen(Boolean(menu.hidden));
  };
  // Safari does not focus a clicked button, and would close the menu before the click event fires.
  menu.onmousedown = (event) => event.preventDefault();
  el.onkeydown = (event) => void (event.key === "Escape" && closePopups());
  el.addEventListener("focusout", (event) => el.contains(/** @type {Node | null} */ (event.relatedTarget)) || setOpen(false));
  model.on("msg:custom", handleResponse);
  model.on("comm_live_update", () => {
    if (isConnected() || !pendingIds.size) return;
    pendingIds.clear();
    setOpen(false);
    showNotice("The kernel stopped before the export finished.");
  });
  setOpen(false);
}

export default connectChannel(render);
