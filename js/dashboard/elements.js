// DOM helpers. Text from a file is only inserted as text nodes.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** @param {string} label @param {() => void} onclick */
function createButton(label, onclick, className = "") {
  return createElement("button", { type: "button", className, onclick }, label);
}

/** @param {string} label @param {[string, string][]} choices Pairs of value and label. */
function createMenu(label, choices) {
  return createElement("select", { ariaLabel: label }, ...choices.map(([value, text]) => new Option(text, value)));
}

/** Create a menu that calls `onSelect` with the selected value, then resets to `prompt`.
 * @param {string} prompt @param {[string, string][]} choices @param {(value: string) => void} onSelect */
function createActionMenu(prompt, choices, onSelect) {
  const select = createMenu(prompt, [["", prompt], ...choices]);
  select.options[0].hidden = true;
  select.onchange = () => {
    onSelect(select.value);
    select.value = "";
  };
  return select;
}
