// Keeps an explorer's edits in localStorage, and offers those of earlier explorers of the same clusters. No row is stored.

/**
 * @typedef {{explorer_id: string, key: string, edits: object, summary: string, n_clusters: number}} Entry
 *   One explorer's edits to the clusters with `key`. An explorer replaces only its own entries.
 */

const [STORAGE_PREFIX, MAX_ENTRIES] = ["clamix-widgets:edits:", 5];
/** The keys whose offer was accepted. @type {Set<string>} */
const restoredKeys = new Set();
/** Entries that were replaced by an equal one of this explorer. They return if it has no edits again. @type {Map<string, Entry>} */
const replacedEntries = new Map();

/** Return the entries under `storageKey`, latest first. @param {string} storageKey @returns {Entry[]} */
function readEntries(storageKey) {
  try {
    return JSON.parse(localStorage.getItem(STORAGE_PREFIX + storageKey) ?? "[]").filter((/** @type {Entry} */ entry) => entry?.edits);
  } catch {
    return [];
  }
}

/** @param {string} storageKey @param {Entry[]} entries */
function writeEntries(storageKey, entries) {
  if (entries.length) localStorage.setItem(STORAGE_PREFIX + storageKey, JSON.stringify(entries.slice(0, MAX_ENTRIES)));
  else localStorage.removeItem(STORAGE_PREFIX + storageKey);
}

/** @param {Entry} a @param {Entry} b */
const hasEqualEdits = (a, b) => JSON.stringify(a.edits) === JSON.stringify(b.edits);

/** @param {RenderContext} context */
function render({ model, el, isConnected }) {
  el.classList.add("cw-offers");

  function storeRecord() {
    const { explorer_id, key, initial_key, entry } = model.get("record");
    /** @type {Entry | undefined} */
    const current = entry ? { ...entry, explorer_id, key } : replacedEntries.get(key);
    for (const storageKey of new Set([key, initial_key])) {
      const others = readEntries(storageKey).filter((other) => other.explorer_id !== explorer_id || other.key !== key);
      const duplicate = current && others.find((other) => hasEqualEdits(other, current));
      if (entry && duplicate) replacedEntries.set(key, duplicate);
      writeEntries(storageKey, [...(current ? [current] : []), ...others.filter((other) => other !== duplicate)]);
    }
    if (!entry && replacedEntries.delete(key)) restoredKeys.delete(key);
  }

  /** @param {Entry} entry */
  function discardEntry(entry) {
    const { key, initial_key } = model.get("record");
    for (const storageKey of new Set([key, initial_key, entry.key])) {
      writeEntries(storageKey, readEntries(storageKey).filter((other) => !hasEqualEdits(other, entry)));
    }
    renderOffers();
  }

  /** @param {string} text */
  function appendRow(text) {
    const row = appendElement(el, "div", { className: "cw-offer" });
    appendElement(row, "span", { textContent: text });
    return row;
  }

  function renderOffers() {
    el.replaceChildren();
    const { explorer_id, key } = model.get("record");
    if (!key || !model.get("is_enabled") || !isConnected()) return;
    for (const entry of readEntries(key)) {
      if (entry.explorer_id === explorer_id || restoredKeys.has(entry.key)) continue;
      const subject = entry.key === key ? "these clusters" : `${entry.n_clusters} clusters of this table`;
      const row = appendRow(`Saved in this browser for ${subject}: ${entry.summary}.`);
      appendElement(row, "button", { textContent: "Restore names", onclick: (event) => event.detail < 2 && model.send(entry) });
      // The next offer moves under the pointer, so the second click of a double click is ignored.
      appendElement(row, "button", { textContent: "Discard", onclick: (event) => event.detail < 2 && discardEntry(entry) });
    }
  }

  function handleRecord() {
    const { key, entry } = model.get("record");
    try {
      if (key && model.get("is_enabled") && isConnected()) storeRecord();
      renderOffers();
    } catch {
      el.replaceChildren();
      if (entry) appendRow("This browser's storage is full or disabled. To keep the names, save the segmentation from the Export menu.");
    }
  }

  model.on("change:record", handleRecord);
  model.on("msg:custom", ({ restored_key }) => {
    restoredKeys.add(restored_key);
    renderOffers();
  });
  handleRecord();
}

export default connectChannel(render);
