// The column table of the setup dialog. The `role` and `overrides` of its columns are the only copy of the user's edits.

/**
 * @typedef {{name: string, item: string, group: string, question: string, kind: string, values: string,
 *   shares: number[], missing: string, levels: Level[], note: string, role: string, overrides: Overrides}} Column
 */

const ROLES = ["input", "background", "outcome", "labels", "weights", "ignored"];
const UNIQUE_ROLES = ["labels", "weights"];
const REPEATABLE_ROLES = ROLES.filter((role) => !UNIQUE_ROLES.includes(role));

/** @param {number[]} shares */
function createHistogram(shares) {
  const maxShare = Math.max(...shares);
  const bars = shares.map((share) => createElement("i", { style: `height: ${(100 * share) / maxShare}%` }));
  return createElement("span", { className: "cw-histogram", ariaHidden: "true" }, ...bars);
}

/**
 * Create the table of columns. The items of a question are under a heading that sets the role of all of them.
 * @param {() => void} onRoleChange
 * @param {() => Promise<boolean>} onOverridesChange Resolves to whether the kernel accepted the overrides.
 */
function createColumnTable(onRoleChange, onOverridesChange) {
  /** @type {{column: Column, row: HTMLElement, select: HTMLSelectElement}[]} */
  let entries = [];
  /** @type {{members: typeof entries, row: HTMLElement, select: HTMLSelectElement}[]} */
  let groups = [];
  const body = createElement("tbody");
  const editorCell = createElement("td", { colSpan: 5 });
  const editorRow = createElement("tr", { className: "cw-editor-row" }, editorCell);

  function updateRows() {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const { column, row, select } of entries) {
      const text = `${column.name} ${column.question} ${column.item} ${column.group} ${column.note}`.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
      select.value = row.dataset.role = column.role;
    }
    for (const { members, row, select } of groups) {
      const roles = new Set(members.map(({ column }) => column.role));
      row.hidden = members.every((member) => member.row.hidden);
      select.value = roles.size > 1 ? "" : members[0].column.role;
    }
  }

  /** @param {Column} column @param {string} role */
  function assignRole(column, role) {
    const previous = UNIQUE_ROLES.includes(role) && entries.find((entry) => entry.column.role === role);
    if (previous) previous.column.role = role === "labels" ? "background" : "ignored";
    column.role = role;
    updateRows();
    onRoleChange();
  }

  /** Set the role of `targets`, except that of the labels and the weights. @param {typeof entries} targets @param {string} role */
  function assignRoles(targets, role) {
    for (const { column } of targets) if (!UNIQUE_ROLES.includes(column.role)) column.role = role;
    updateRows();
    onRoleChange();
  }

  /** @param {Column} column @param {HTMLElement} row @param {[string, string][]} types */
  function toggleEditor(column, row, types) {
    if (row.nextSibling === editorRow) return editorRow.remove();
    const items = entries.map((entry) => entry.column).filter((other) => column.group && other.group === column.group);
    const editor = createColumnEditor(column, types, items.length, async (overrides, appliesToQuestion) => {
      const targets = appliesToQuestion ? items : [column];
      const previousOverrides = targets.map((target) => target.overrides);
      for (const target of targets) target.overrides = overrides;
      if (!(await onOverridesChange())) targets.forEach((target, index) => (target.overrides = previousOverrides[index]));
      else entries.find((entry) => entry.column.name === column.name)?.row.querySelector("button")?.focus();
    });
    editorCell.replaceChildren(editor);
    row.after(editorRow);
    editorRow.scrollIntoView({ block: "nearest" });
  }

  /** @param {Column} column @param {FormState} data */
  function createEntry(column, data) {
    const { name, item, group, question, values, note } = column;
    const select = createMenu(
      `Role of ${name}`,
      ROLES.map((role) => [role, role]),
    );
    select.onchange = () => assignRole(column, select.value);
    const typeButton = createButton(column.kind, () => toggleEditor(column, row, data.column_types), "cw-type");
    Object.assign(typeButton, { ariaLabel: `Type of ${name}`, title: "Change the type, order or missing values" });
    typeButton.classList.toggle("cw-edited", Object.keys(column.overrides).length > 0);
    select.disabled = typeButton.disabled = data.has_fixed_roles;
    const detail = group ? (name.includes(item) || item.includes(name) ? "" : name) : question;
    const cells = [
      [group ? item : name, createElement("small", {}, detail)],
      [typeButton],
      [createHistogram(column.shares), note ? createElement("em", {}, note) : values],
      [column.missing],
      [select],
    ];
    const row = createElement("tr", {}, ...cells.map((children) => createElement("td", {}, ...children)));
    row.classList.toggle("cw-item", Boolean(group));
    [row.cells[0].title, row.cells[2].title] = [`${name} ${question}`.trim(), note || values];
    return { column, row, select };
  }

  /** @param {string} title */
  function createGroup(title) {
    const members = entries.filter(({ column }) => column.group === title);
    const select = createMenu(`Role of all items of ${title}`, [
      ["", "mixed"],
      ...REPEATABLE_ROLES.map((role) => /** @type {[string, string]} */ ([role, role])),
    ]);
    select.options[0].hidden = true;
    select.onchange = () => assignRoles(members, select.value);
    const heading = createElement("td", { colSpan: 4, title }, createElement("small", {}, `${members.length} items`), title);
    const row = createElement("tr", { className: "cw-question" }, heading, createElement("td", {}, select));
    members[0].row.before(row);
    row.after(...members.map((member) => member.row));
    return { members, row, select };
  }

  const search = createElement("input", { type: "search", placeholder: "Find columns", ariaLabel: "Find columns" });
  search.oninput = () => {
    editorRow.remove();
    updateRows();
  };
  const bulkRoleMenu = createActionMenu(
    "Set all shown",
    REPEATABLE_ROLES.map((role) => [role, `to ${role}`]),
    (role) =>
      assignRoles(
        entries.filter(({ row }) => !row.hidden),
        role,
      ),
  );
  const headings = ["Column", "Read as", "Values", "Missing", "Role"].map((text) => createElement("th", {}, text));
  const table = createElement("table", {}, createElement("thead", {}, createElement("tr", {}, ...headings)), body);

  return {
    tools: createElement("div", { className: "cw-tools" }, search, bulkRoleMenu),
    table: createElement("div", { className: "cw-columns" }, table),
    getColumns: () => entries.map(({ column }) => column),
    assignRole,
    /** @param {FormState} data @param {boolean} keepsSearch */
    setData(data, keepsSearch) {
      if (!keepsSearch) search.value = "";
      bulkRoleMenu.disabled = data.has_fixed_roles;
      entries = data.columns.map((column) => createEntry(column, data));
      body.replaceChildren(...entries.map(({ row }) => row));
      groups = [...new Set(data.columns.map(({ group }) => group))].filter(Boolean).map(createGroup);
      updateRows();
    },
  };
}
