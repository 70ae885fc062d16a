// The setup dialog: read options, column roles and the clustering method.

/**
 * @typedef {{method: string, n_clusters: number | null}} Choices
 * @typedef {{title: string, levels: string[], is_enabled: boolean}} Scale
 * @typedef {{name: string, title: string, summary: string, accepts_n_clusters: boolean, disabled_reason: string}} Method
 * @typedef {{name: string, label: string, text: string}} ReadOption
 * @typedef {{name: string, size: string, notes: string[], columns: Column[], column_types: [string, string][],
 *   methods: Method[], choices: Choices, scale: Scale | null, has_fixed_roles: boolean, read_options: ReadOption[],
 *   segmentation_name: string}} FormState
 */

/** @type {Record<string, string | [string, string][]>} The placeholder or the choices of a read option. */
const READ_OPTION_HINTS = {
  sheet: "first",
  delimiter: [
    [",", "comma"],
    [";", "semicolon"],
    ["\t", "tab"],
    ["|", "bar"],
    [" ", "space"],
  ],
  decimal: [
    [".", "1.5"],
    [",", "1,5"],
  ],
  date_order: [
    ["dmy", "day first"],
    ["mdy", "month first"],
  ],
  missing: "-99; Refused",
  text: "column; column",
};

/** Create the controls for the method and the cluster count. */
function createMethodSelector() {
  const list = createElement("div", { className: "cw-methods", role: "radiogroup", ariaLabel: "Method" });
  const countInput = createElement("input", { type: "number", min: 1, max: 200, placeholder: "automatic" });
  /** @type {Method[]} */
  let methods = [];
  let selectedMethod = "";

  /** @param {string} name */
  function selectMethod(name) {
    selectedMethod = name;
    countInput.disabled = !methods.find((method) => method.name === name)?.accepts_n_clusters;
  }

  return {
    count: createElement("label", { className: "cw-count" }, "Number of clusters", countInput),
    root: list,
    /** @returns {Choices} */
    getChoices: () => ({
      method: selectedMethod,
      n_clusters: countInput.value && !countInput.disabled ? countInput.valueAsNumber : null,
    }),
    /** @param {Method[]} availableMethods @param {Choices} choices */
    setData(availableMethods, choices) {
      methods = availableMethods;
      countInput.value = String(choices.n_clusters ?? "");
      const rows = methods.map(({ name, title, summary, disabled_reason }) => {
        const state = {
          checked: name === choices.method,
          disabled: Boolean(disabled_reason),
          onchange: () => selectMethod(name),
        };
        const radio = createElement("input", { type: "radio", name: "method", ariaLabel: title, ...state });
        return createElement(
          "label",
          { title: disabled_reason || summary },
          radio,
          title,
          createElement("small", {}, summary),
        );
      });
      list.replaceChildren(...rows);
      selectMethod(choices.method);
    },
  };
}

/** Create the editor for the level order of a text rating scale, which a text file does not store. */
function createScaleEditor() {
  const [checkbox, title] = [createElement("input", { type: "checkbox" }), createElement("span")];
  const levels = createElement("textarea", { spellcheck: false, ariaLabel: "Answers, lowest first" });
  const hint = createElement("small", {}, "One answer a line, lowest first. Leave out those off the scale.");
  const root = createElement(
    "div",
    { className: "cw-scale" },
    createElement("label", {}, checkbox, title),
    levels,
    hint,
  );
  levels.oninput = () => (checkbox.checked = true);
  return {
    root,
    /** Return the levels, which are empty if the scale is declined, or null if none is offered. */
    getLevels() {
      const lines = levels.value.split("\n").map((line) => line.trim());
      return root.hidden ? null : lines.filter((line) => line && checkbox.checked);
    },
    /** @param {Scale | null} scale */
    setData(scale) {
      [root.hidden, checkbox.checked, title.textContent] = [!scale, Boolean(scale?.is_enabled), scale?.title ?? ""];
      levels.value = scale?.levels.join("\n") ?? "";
      levels.rows = scale?.levels.length || 1;
    },
  };
}

/**
 * Create the inputs for the `read_table` options of the form's file.
 * @param {(options: Record<string, string>) => void} onReread
 */
function createReadOptionsForm(onReread) {
  const fields = createElement("div");
  const summary = createElement("summary", {}, "Options for reading the file");
  const root = createElement("details", { className: "cw-read-options" }, summary, fields);
  return {
    root,
    /** @param {FormState} data */
    setData({ read_options, columns }) {
      [root.hidden, root.open] = [!read_options.length, !columns.length];
      const inputs = read_options.map(({ name, label, text }) => {
        const hint = READ_OPTION_HINTS[name] ?? "automatic";
        const input = Array.isArray(hint)
          ? createMenu(label, [["", "automatic"], ...hint])
          : createElement("input", { placeholder: hint });
        return Object.assign(input, { name, value: text });
      });
      fields.replaceChildren(
        ...inputs.map((input, index) => createElement("label", {}, read_options[index].label, input)),
        createButton("Read again", () => onReread(Object.fromEntries(inputs.map(({ name, value }) => [name, value])))),
      );
    },
  };
}

/**
 * Create the dialog. It edits a copy of the settings, which replaces the analysis only when it is submitted.
 * @param {HTMLElement} feedback Moved into the dialog while that is open.
 * @param {{onEdit: (values: object | null) => Promise<boolean>, onSubmit: (values: object | null) => void,
 *   onReread: (options: Record<string, string>, values: object | null) => void, onCancel: () => void}} callbacks
 */
function createSetupDialog(feedback, callbacks) {
  const columns = createColumnTable(updateRoleSummary, () => callbacks.onEdit(getValues()));
  const method = createMethodSelector();
  const scale = createScaleEditor();
  const readOptions = createReadOptionsForm((options) => callbacks.onReread(options, getValues()));
  const [title, size, notes] = [
    createElement("h2"),
    createElement("span"),
    createElement("ul", { className: "cw-notes" }),
  ];
  const labelsNote = createElement("p", { className: "cw-labels-note" });
  const submitButton = createElement("button", { className: "cw-primary" });
  const aside = createElement("aside", {}, createElement("h3", {}, "Method"), labelsNote, method.root, scale.root);
  const help = createElement("span", { className: "cw-roles" });
  const form = createElement(
    "form",
    {},
    createElement("header", {}, title, size, columns.tools),
    createElement("section", {}, notes, columns.table, readOptions.root),
    aside,
    createElement("footer", {}, help, method.count, createButton("Cancel", cancelDialog), submitButton),
  );
  const dialog = createElement("dialog", { className: "cw-setup", ariaLabel: "Data and method" }, form);
  let [segmentationName, isDisabled] = ["", false];

  // Enter in a field of the table or of its tools must not submit the form.
  form.onkeydown = (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.key === "Enter" && target.matches(".cw-tools input, section input")) event.preventDefault();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (isDisabled) return;
    const values = getValues();
    closeDialog();
    callbacks.onSubmit(values);
  };
  dialog.oncancel = cancelDialog;

  function closeDialog() {
    dialog.close();
    dialog.after(feedback);
  }

  function cancelDialog() {
    closeDialog();
    callbacks.onCancel();
  }

  /** Return the user's settings, or null if the dialog does not show a table. */
  function getValues() {
    if (!dialog.open || !columns.getColumns().length) return null;
    return {
      columns: columns.getColumns().map(({ name, role, overrides }) => ({ name, role, ...overrides })),
      levels: scale.getLevels(),
      uses_segmentation: Boolean(segmentationName),
      ...method.getChoices(),
    };
  }

  /** Show the method list, unless the clusters come from a column or from a segmentation file. */
  function updateRoleSummary() {
    const [labels, weights] = UNIQUE_ROLES.map((role) => columns.getColumns().find((column) => column.role === role));
    // In a long table, the row of the weights column may be scrolled out of view.
    const weightsNote = createElement("b", {}, weights ? `Weighted by ${weights.name}. ` : "Not weighted. ");
    help.replaceChildren(weightsNote, "Inputs form the clusters. Background and outcomes only describe them.");
    const origin = labels?.name ?? segmentationName;
    labelsNote.hidden = !origin;
    method.root.hidden = method.count.hidden = Boolean(origin);
    submitButton.textContent = origin ? "Explain clusters" : "Find clusters";
    labelsNote.replaceChildren(
      `The clusters come from the ${labels ? "column" : "segmentation"} `,
      createElement("b", {}, origin),
      ".",
      createButton("Find new clusters instead", () => {
        segmentationName = "";
        if (labels) columns.assignRole(labels, "background");
        else updateRoleSummary();
      }),
    );
  }

  /** @param {FormState} data */
  function setData(data) {
    [title.textContent, size.textContent, segmentationName] = [data.name, data.size, data.segmentation_name];
    notes.replaceChildren(...data.notes.map((note) => createElement("li", {}, note)));
    columns.setData(data, dialog.open);
    readOptions.setData(data);
    method.setData(data.methods, data.choices);
    scale.setData(data.scale);
    form.classList.toggle("cw-unread", !data.columns.length);
    updateRoleSummary();
  }

  return {
    root: dialog,
    getValues,
    close: closeDialog,
    /** @param {FormState} [data] By default, the dialog reopens as it was. */
    open(data) {
      if (data) setData(data);
      if (dialog.open) return;
      form.prepend(feedback);
      dialog.showModal();
      submitButton.focus();
    },
    /** @param {boolean} value */
    setDisabled(value) {
      isDisabled = value;
      // Unlike `disabled`, this attribute lets the button keep the focus.
      submitButton.ariaDisabled = String(value);
    },
  };
}
