// A row of buttons with keyboard shortcuts. `aria-disabled` replaces `disabled`, which would drop the focus.

/** @typedef {{name: string, label: string, tooltip: string, is_enabled: boolean, shortcut: string}} ButtonSpec */

/** Return "undo", "redo" or "". A text input keeps its own history. @param {KeyboardEvent} event */
function getShortcut({ key, ctrlKey, metaKey, altKey, shiftKey, target }) {
  if (!(ctrlKey || metaKey) || altKey || (target instanceof HTMLInputElement && target.type !== "checkbox")) return "";
  return { z: shiftKey ? "redo" : "undo", y: shiftKey ? "" : "redo" }[key.toLowerCase()] ?? "";
}

/** @param {RenderContext} context */
function render({ model, el, signal }) {
  el.classList.add("cw-buttons");
  /** @type {() => ButtonSpec[]} */
  const getSpecs = () => model.get("buttons");
  /** @type {Map<string, HTMLButtonElement>} */
  const buttonByName = new Map();

  /** @param {string} name */
  function createButton(name) {
    const button = Object.assign(document.createElement("button"), { name });
    button.onclick = (event) => {
      // Only steps through the history repeat on the second click of a double click.
      const isRepeatable = getSpecs().some((spec) => spec.name === name && spec.shortcut);
      if (event.detail < 2 || isRepeatable) model.send({ name });
    };
    buttonByName.set(name, button);
    return button;
  }

  function renderButtons() {
    const specs = getSpecs();
    for (const [name, button] of buttonByName) {
      if (specs.some((spec) => spec.name === name)) continue;
      const surface = el.closest(".cw-panel")?.querySelector(".cw-surface");
      if (button === document.activeElement && surface instanceof HTMLElement) surface.focus();
      button.remove();
    }
    specs.forEach(({ name, label, tooltip, is_enabled }, index) => {
      const button = buttonByName.get(name) ?? createButton(name);
      Object.assign(button, { textContent: label, title: tooltip, ariaDisabled: String(!is_enabled) });
      // Moving an element drops its focus, so one that is already at its index stays.
      if (el.children[index] !== button) el.insertBefore(button, el.children[index] ?? null);
    });
  }

  /** @param {KeyboardEvent} event */
  function handleShortcut(event) {
    const shortcut = getShortcut(event);
    const spec = shortcut && getSpecs().find((spec) => spec.shortcut === shortcut);
    const scope = el.closest(".cw-explorer") ?? el.closest(".cw-panel");
    if (!spec || !(event.target instanceof Node && scope?.contains(event.target))) return;
    // JupyterLab would otherwise undo an edit of the notebook.
    event.preventDefault();
    event.stopPropagation();
    model.send({ name: spec.name });
  }

  addEventListener("keydown", handleShortcut, { capture: true, signal });
  model.on("change:buttons", renderButtons);
  renderButtons();
}

export default connectChannel(render);
