// Shows a widget while it has a kernel, and otherwise its picture, which is the next output of the cell.

/** @param {RenderContext} context */
function render({ model, signal, isConnected }) {
  const id = model.get("display_id");
  const style = appendElement(document.head, "style");
  const updateStyle = () => {
    const picture = `.cw-picture-${id}`;
    const hidden = isConnected()
      ? `${picture}, .jp-OutputArea-child:has(> * > ${picture})`
      : `.jp-OutputArea-child:has(+ .jp-OutputArea-child ${picture})`;
    style.textContent = `${hidden} { display: none !important; }`;
  };
  model.on("comm_live_update", updateStyle);
  signal.addEventListener("abort", () => style.remove());
  updateStyle();
}

export default connectChannel(render);
