// The progress of the running request, and the banners for errors and notices.

/** @param {string} className @param {"alert" | "status"} role */
function createBanner(className, role) {
  const root = createElement("div", { className: `cw-banner ${className}`, role, hidden: true });
  return {
    root,
    /** @param {string} text Empty to hide the banner. @param {HTMLElement[]} buttons */
    show(text, ...buttons) {
      root.replaceChildren(...(text ? [createElement("span", {}, text), ...buttons] : []));
      root.hidden = !text;
    },
    createDismissButton: () =>
      Object.assign(
        createButton("×", () => (root.hidden = true), "cw-plain"),
        { ariaLabel: "Dismiss" },
      ),
  };
}

function createFeedback() {
  const statusText = createElement("span", { role: "status" });
  const progressBar = createElement("progress", { max: 1, ariaLabel: "Progress" });
  const status = createElement("div", { className: "cw-status", hidden: true }, progressBar, statusText);
  const connection = createBanner("cw-connection-error", "alert");
  const error = createBanner("cw-request-error", "alert");
  const notice = createBanner("cw-request-notice", "status");
  return {
    root: createElement("div", { className: "cw-feedback" }, status, connection.root, error.root, notice.root),
    connection,
    error,
    notice,
    /** @param {string} text Empty when idle. @param {number} [fraction] */
    showStatus(text, fraction) {
      [status.hidden, statusText.textContent] = [!text, text];
      if (fraction === undefined) progressBar.removeAttribute("value");
      else progressBar.value = fraction;
    },
  };
}
