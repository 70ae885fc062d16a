// The editor of a column's type, level order and missing values.

/**
 * @typedef {string | boolean} Value
 * @typedef {{type?: string, levels?: Value[], missing_values?: Value[]}} Overrides
 * @typedef {{value: Value, label: string, status: string}} Level
 */

/** @type {[string, string][]} */
const LEVEL_STATUSES = [
  ["level", "answer"],
  ["off_scale", "off the scale"],
  ["missing", "missing"],
];

/** Create a list in which `levels` can be reordered and marked as missing. @param {Level[]} levels */
function createLevelList(levels) {
  const root = createElement("ol", { className: "cw-levels", ariaLabel: "Values, lowest first" });
  const entries = levels.map(({ value, label, status }) => {
    const select = Object.assign(createMenu(`Meaning of ${label}`, LEVEL_STATUSES), { value: status });
    /** @param {string} symbol @param {string} direction @param {() => void} move */
    const createMoveButton = (symbol, direction, move) =>
      Object.assign(createButton(symbol, move), { ariaLabel: `Move ${label} ${direction}` });
    // The neighbour is moved, so that the button keeps the focus.
    const item = createElement("li", { title: label });
    item.append(
      createMoveButton("↑", "up", () => item.previousSibling && item.after(item.previousSibling)),
      createMoveButton("↓", "down", () => item.nextSibling && item.before(item.nextSibling)),
      createElement("span", {}, label),
      select,
    );
    root.append(item);
    return { value, item, select };
  });
  /** List the values with `status`, in the displayed order. @param {string} status */
  const getValues = (status) =>
    [...root.children].flatMap((item) =>
      entries.filter((entry) => entry.item === item && entry.select.value === status).map((entry) => entry.value),
    );
  return { root, getValues };
}

/**
 * @param {Column} column
 * @param {[string, string][]} types Pairs of a column type and its label.
 * @param {number} itemCount The number of columns in the column's question.
 * @param {(overrides: Overrides, appliesToQuestion: boolean) => void} onApply
 */
function createColumnEditor(column, types, itemCount, onApply) {
  const typeMenu = createMenu("Type", [["", "automatic"], ...types]);
  typeMenu.value = column.overrides.type ?? "";
  const levels = createLevelList(column.levels);
  const otherMissingInput = createElement("input", { placeholder: "-99; Refused" });
  otherMissingInput.value = (column.overrides.missing_values ?? [])
    .filter((value) => !column.levels.some((level) => level.value === value))
    .join("; ");
  const questionCheckbox = createElement("input", { type: "checkbox" });

  function getOverrides() {
    const [order, missingValues] = [levels.getValues("level"), levels.getValues("missing")];
    const initialOrder = column.levels
      .filter(({ value, status }) => status === "level" && !missingValues.includes(value))
      .map(({ value }) => value);
    const hasOrder =
      JSON.stringify(order) !== JSON.stringify(initialOrder) ||
      ["ordered", "binary"].includes(typeMenu.value) ||
      (column.overrides.levels && !typeMenu.value);
    const otherMissingValues = otherMissingInput.value.split(";").map((text) => text.trim());
    return {
      type: typeMenu.value || undefined,
      levels: hasOrder && order.length ? order : undefined,
      missing_values: [...missingValues, ...otherMissingValues.filter(Boolean)],
    };
  }

  const applyButton = createButton("Apply", () => onApply(getOverrides(), questionCheckbox.checked), "cw-primary");
  otherMissingInput.onkeydown = (event) => void (event.key === "Enter" && applyButton.click());
  const settings = createElement(
    "div",
    {},
    createElement("label", {}, "Type", typeMenu),
    createElement("label", {}, column.levels.length ? "Other missing values" : "Missing values", otherMissingInput),
    createElement("label", { hidden: itemCount < 2 }, questionCheckbox, `All ${itemCount} items of the question`),
    createElement(
      "span",
      {},
      applyButton,
      createButton("Reset", () => onApply({}, questionCheckbox.checked)),
    ),
  );
  const values = createElement(
    "div",
    { hidden: !column.levels.length },
    createElement("span", {}, "Values, lowest first"),
    levels.root,
  );
  return createElement("div", { className: "cw-column-editor", role: "group", ariaLabel: column.name }, settings, values);
}
