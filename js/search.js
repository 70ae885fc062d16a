// A combo box whose matches come from the kernel. A choice is sent as its query and rank, so Enter needs no response first.

/** @param {RenderContext} context */
function render({ model, el }) {
  el.classList.add("cw-search");
  const id = `cw-search-${Math.random().toString(36).slice(2)}`;
  appendElement(el, "label", { textContent: model.get("label"), htmlFor: id });
  const input = appendElement(el, "input", { id, role: "combobox", autocomplete: "off", spellcheck: false });
  const popup = appendElement(el, "div", { className: "cw-popup" });
  const list = appendElement(popup, "div", { id: `${id}-list`, role: "listbox", tabIndex: -1 });
  const status = appendElement(popup, "div", { className: "cw-search-status" });
  input.setAttribute("aria-controls", list.id);
  status.setAttribute("role", "status");
  let [isOpen, rank] = [false, 0];

  function closeList() {
    [isOpen, popup.hidden, input.ariaExpanded] = [false, true, "false"];
    input.value = input.title = model.get("text");
  }

  function requestMatches() {
    if (!isOpen) Object.assign(input, { value: "", placeholder: "type to search" });
    [isOpen, rank] = [true, 0];
    model.send({ query: input.value });
  }

  /** @param {number} index */
  function highlightOption(index) {
    rank = Math.max(0, Math.min(index, list.children.length - 1));
    [...list.children].forEach((option, index) => (option.ariaSelected = String(index === rank)));
    list.children[rank]?.scrollIntoView({ block: "nearest" });
    input.setAttribute("aria-activedescendant", list.children[rank]?.id ?? "");
  }

  /** @param {number} index */
  function chooseOption(index) {
    model.send({ query: input.value, rank: index });
    closeList();
  }

  /** @param {{query: string, texts: string[], match_count: number}} response */
  function showMatches({ query, texts, match_count }) {
    if (!isOpen || query !== input.value) return;
    list.replaceChildren();
    texts.forEach((text, index) => {
      const properties = { id: `${id}-${index}`, role: "option", textContent: text, title: text };
      appendElement(list, "div", properties).onclick = () => chooseOption(index);
    });
    const remainder = match_count - texts.length;
    status.textContent = remainder ? `${remainder.toLocaleString("en")} more: keep typing` : texts.length ? "" : "No match";
    [popup.hidden, input.ariaExpanded] = [false, "true"];
    highlightOption(rank);
  }

  input.onclick = input.onbeforeinput = () => void (isOpen || requestMatches());
  input.oninput = requestMatches;
  input.onblur = closeList;
  input.onkeydown = (event) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && !isOpen) requestMatches();
    else if (step) highlightOption(rank + step);
    else if (event.key === "Enter" && isOpen) chooseOption(rank);
    else if (event.key === "Escape") closeList();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  popup.onmousedown = (event) => event.preventDefault();
  model.on("msg:custom", showMatches);
  model.on("change:text", () => isOpen || closeList());
  closeList();
}

export default connectChannel(render);
