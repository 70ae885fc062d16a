// The dashboard's toolbar, and the widget's entry point.

const CONNECTION_MESSAGES = {
  connected: "",
  disconnected: "Disconnected from the server. If it was stopped, start it again and open the link that it prints.",
  dead: "Disconnected: the analysis process has ended, possibly for lack of memory. Reload the page to resume.",
};

/** @param {RenderContext} context */
function render({ model, el, signal }) {
  const feedback = createFeedback();
  let [isBusy, isConnected, isCancelled] = [false, true, false];

  const client = createKernelClient(model, {
    onStatus: (text, fraction) => isBusy && feedback.showStatus(text, fraction),
    onEvent: showAnalysis,
    onConnectionChange(state) {
      if (isConnected && state === "connected") return;
      isConnected = state === "connected";
      feedback.connection.show(
        CONNECTION_MESSAGES[state],
        createButton("Reload", () => location.reload()),
      );
      updateControls();
    },
  });
  const dialog = createSetupDialog(feedback.root, {
    onEdit: (form) => runRequest("edit_form", { form }),
    onReread: (options, form) => runRequest("reread_file", { options, form }),
    onSubmit: async (form) => (await runRequest("submit_form", { form })) || dialog.open(),
    onCancel() {
      isCancelled = true;
      feedback.error.show("");
      client.sendRequest("discard_form").catch(() => {});
    },
  });

  /** Run `task` with the controls disabled, then show its result or error. Return whether it succeeded.
   * @param {() => Promise<{form?: FormState, notice?: string, requested_file?: string}>} task */
  async function runTask(task) {
    if (isBusy) return false;
    setBusy(true);
    isCancelled = false;
    feedback.error.show("");
    feedback.notice.show("");
    try {
      const { form, notice, requested_file } = await task();
      if (form && !isCancelled) dialog.open(form);
      const buttons = requested_file ? [createButton(`Choose ${requested_file}…`, () => fileInput.click())] : [];
      feedback.notice.show(notice ?? "", ...buttons, feedback.notice.createDismissButton());
      return true;
    } catch (error) {
      showError(error instanceof Error ? { text: String(error) } : /** @type {RequestError} */ (error));
      return false;
    } finally {
      setBusy(false);
    }
  }

  /** @param {string} type @param {object} [parameters] */
  function runRequest(type, parameters) {
    return runTask(() => client.sendRequest(type, parameters));
  }

  /** @param {File | undefined} file */
  function openFile(file) {
    if (!file) return;
    runTask(async () => {
      await client.uploadFile(file);
      dialog.close();
      return client.sendRequest("finish_upload", { saved: readSavedAnalyses().saved });
    });
  }

  /** @param {RequestError} error */
  function showError({ text, option = "", choices = [], form, options }) {
    const buttons = choices.map(([value, description]) =>
      createButton(description, () =>
        runRequest("reread_file", { options: { ...options, [option]: String(value) }, form: dialog.getValues() }),
      ),
    );
    if (form && dialog.root.open) dialog.open(form);
    else if (form) {
      const optionsButton = createButton("Options for reading", () => {
        optionsButton.remove();
        dialog.open(form);
      });
      buttons.push(optionsButton);
    }
    feedback.error.show(text, ...buttons, feedback.error.createDismissButton());
  }

  /** @param {{name: string, description: string, history: [string, string][], has_edits: boolean,
   *   saved: Parameters<typeof writeSavedAnalysis>[0] | null}} analysis */
  function showAnalysis({ name, description, history, has_edits, saved }) {
    [tableName.textContent, analysisDescription.textContent] = [name, description];
    historyMenu.replaceChildren(historyMenu.options[0], ...history.map(([key, text]) => new Option(text, key)));
    [historyMenu.hidden, historyMenu.value] = [!history.length, ""];
    // With this class, the page asks for confirmation before it unloads.
    if (saved) el.classList.toggle("cw-unsaved", !writeSavedAnalysis(saved) && has_edits);
  }

  /** @param {boolean} value */
  function setBusy(value) {
    isBusy = value;
    feedback.showStatus(isBusy ? "Working…" : "");
    updateControls();
  }

  function updateControls() {
    el.classList.toggle("cw-busy", isBusy);
    el.classList.toggle("cw-disconnected", !isConnected);
    const isDisabled = isBusy || !isConnected;
    for (const control of [openButton, setupButton, sampleMenu, historyMenu]) control.disabled = isDisabled;
    dialog.setDisabled(isDisabled);
  }

  const fileInput = createElement("input", { type: "file", accept: model.get("accept"), hidden: true });
  fileInput.onchange = () => {
    openFile(fileInput.files?.[0]);
    fileInput.value = "";
  };
  const openButton = createButton("Open a file…", () => fileInput.click(), "cw-primary");
  openButton.title =
    `CSV, Excel, Parquet, SPSS or Stata, up to ${model.get("upload_limit")}, or a saved segmentation. ` +
    "You can also drop it on this page.";
  const sampleMenu = createActionMenu("Samples", model.get("samples"), (name) => runRequest("open_sample", { name }));
  const historyMenu = createActionMenu("Named earlier", [], (key) => runRequest("restore_analysis", { key }));
  Object.assign(historyMenu, { className: "cw-history", title: "Return to clusters that you named", hidden: true });
  const setupButton = createButton("Data and method", () => runRequest("open_form"));
  const [tableName, analysisDescription] = [createElement("b"), createElement("span")];
  const dots = [0, 1, 2].map(() => createElement("i"));
  const brand = createElement("h1", {}, createElement("span", { ariaHidden: "true" }, ...dots), "clamix");
  const currentAnalysis = createElement("div", { className: "cw-current-analysis" }, tableName, analysisDescription);
  el.classList.add("cw-app");
  el.append(
    createElement("nav", {}, brand, currentAnalysis, historyMenu, setupButton, sampleMenu, openButton, fileInput),
    dialog.root,
    feedback.root,
  );
  runRequest("resume_analysis", readSavedAnalyses());

  /** @param {string} type @param {(event: DragEvent) => void} handler */
  function addFileDragListener(type, handler) {
    const listener = (/** @type {any} */ event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      el.classList.toggle("cw-dropping", type === "dragover");
      handler(event);
    };
    window.addEventListener(type, listener, { signal });
  }
  addFileDragListener("dragover", () => {});
  addFileDragListener("dragleave", () => {});
  addFileDragListener("drop", (event) => openFile(event.dataTransfer?.files[0]));
}

export default connectChannel(render);
