// Hover, click, drag, keyboard and resize handling for every chart. bqplot renders; this layer only handles input.

/**
 * @typedef {[x0: number, y0: number, x1: number, y1: number, tooltip: string, shape: string, mode: string, ...corners: number[][]]} Target
 *   The mode is empty for a target that only has a tooltip. `corners` are relative to (x0, y0).
 * @typedef {{serial: number, width: number, height: number, title: string, targets: Target[]}} Scene
 * @typedef {{kind: string, serial: number, index: number, text?: string, gesture_id?: string}} Pick
 *   The picks of one drag share a `gesture_id`, and the kernel records them as one undo step.
 */

/** @type {Record<string, [number, number]>} */
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LINE_HIT_TOLERANCE = 5;
const ACKNOWLEDGEMENT_TIMEOUT_MS = 2000;
const [DOUBLE_CLICK_MS, DOUBLE_CLICK_PIXELS] = [500, 4];
// A scroll event this soon after a key press was caused by it.
const KEY_SCROLL_MS = 400;

/** @param {string} className @param {Element} parent */
const addDiv = (className, parent) => appendElement(parent, "div", { className });

/** @param {Target} target @param {number} x @param {number} y */
function containsPoint([x0, y0, x1, y1, , shape, , ...corners], x, y) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  if (corners.length) {
    const crossProducts = corners.map(([ax, ay], index) => {
      const [bx, by] = corners[(index + 1) % corners.length];
      return (bx - ax) * (y - y0 - ay) - (by - ay) * (x - x0 - ax);
    });
    return crossProducts.some((product) => product > 0) !== crossProducts.some((product) => product < 0);
  }
  if (shape === "line") {
    const projection = Math.max(0, Math.min(1, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1)));
    return Math.hypot(x - x0 - projection * dx, y - y0 - projection * dy) <= LINE_HIT_TOLERANCE;
  }
  if (shape === "circle") return Math.hypot((x - x0) / dx - 0.5, (y - y0) / dy - 0.5) <= 0.5;
  return x >= x0 && x <= x1 && y >= y0 && y <= y1;
}

/** @param {Target} target */
const isKeyboardSelectable = ([, , , , , , mode]) => mode !== "" && mode !== "shortcut";

/**
 * Return the predicate for targets that the arrow keys visit: selectable targets or, if there are none, those with a tooltip.
 * @param {Target[]} targets
 */
const getStopPredicate = (targets) =>
  targets.some(isKeyboardSelectable) ? isKeyboardSelectable : (/** @type {Target} */ target) => target[4] !== "";

/** @param {HTMLElement} element @param {Target} target */
function positionOverTarget(element, [x0, y0, x1, y1, , shape]) {
  const isLine = shape === "line";
  element.dataset.shape = shape;
  Object.assign(element.style, {
    left: `${x0}px`,
    top: `${isLine ? y0 - LINE_HIT_TOLERANCE : y0}px`,
    width: `${isLine ? Math.hypot(x1 - x0, y1 - y0) : x1 - x0}px`,
    height: `${isLine ? 2 * LINE_HIT_TOLERANCE : y1 - y0}px`,
    transform: isLine ? `rotate(${Math.atan2(y1 - y0, x1 - x0)}rad)` : "",
  });
}

/**
 * Return the index of the next target in `direction`, or -1. Perpendicular distance has 4 times the weight.
 * @param {Target[]} targets @param {number} from @param {[number, number]} direction
 */
function findNeighbor(targets, from, [dx, dy]) {
  /** @param {Target} target */
  const getCenter = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2];
  const [fromX, fromY] = getCenter(targets[from]);
  const isStop = getStopPredicate(targets);
  let [bestIndex, minCost] = [-1, Infinity];
  targets.forEach((target, index) => {
    const [x, y] = getCenter(target);
    const forwardDistance = (x - fromX) * dx + (y - fromY) * dy;
    const cost = forwardDistance + 4 * Math.abs((x - fromX) * dy + (y - fromY) * dx);
    if (isStop(target) && forwardDistance > 0.5 && cost < minCost) [bestIndex, minCost] = [index, cost];
  });
  return bestIndex;
}

/**
 * Create a queue with one request in flight. A click or move replaces a pending one of the same kind, so a burst ends on its last.
 * @param {ChannelModel} model @param {() => void} onIdle
 */
function createPickQueue(model, onIdle) {
  /** @type {Pick[]} */
  const pendingPicks = [];
  let [requestId, timer] = ["", 0];
  const sendNext = () => {
    clearTimeout(timer);
    const pick = pendingPicks.shift();
    requestId = pick ? Math.random().toString(36) : "";
    if (!pick) return onIdle();
    model.send({ ...pick, request_id: requestId });
    timer = setTimeout(sendNext, ACKNOWLEDGEMENT_TIMEOUT_MS);
  };
  return {
    isBusy: () => requestId !== "",
    handleAcknowledgement: () => model.get("acknowledged_id") === requestId && sendNext(),
    /** @param {Pick} pick */
    push(pick) {
      if (["click", "move"].includes(pick.kind) && pendingPicks.at(-1)?.kind === pick.kind) pendingPicks.pop();
      pendingPicks.push(pick);
      if (!requestId) sendNext();
    },
  };
}

/** Append the tooltip to `document.body`, because notebook outputs clip their contents. @param {HTMLElement} overlay */
function createTooltip(overlay) {
  const box = addDiv("cw-tooltip", document.body);
  box.setAttribute("role", "status");
  box.hidden = true;
  return {
    element: box,
    /** Show `text` from `x`, below `bottom` or else above `top`, without covering another chart. @param {string} text @param {number} x @param {number} top @param {number} bottom */
    show(text, x, top, bottom) {
      box.hidden = !text;
      if (box.dataset.text !== text) {
        box.dataset.text = text;
        box.replaceChildren();
        for (const line of text.split("\n")) addDiv("", box).textContent = line;
      }
      const frame = (overlay.closest(".cw-frame") ?? overlay).getBoundingClientRect();
      box.style.setProperty("--cw-frame-width", `${frame.width}px`);
      const { offsetWidth: width, offsetHeight: height } = box;
      const left = Math.max(0, frame.left, Math.min(x, Math.min(frame.right, innerWidth) - width));
      const fitsBelow = bottom + height <= Math.min(frame.bottom, innerHeight);
      const y = fitsBelow ? bottom : Math.max(0, top - height);
      box.style.transform = `translate(${Math.round(left)}px, ${Math.round(y)}px)`;
    },
  };
}

/**
 * Open a text input over `target`. Enter submits, Escape cancels, and blur submits if the text changed.
 * @param {HTMLElement} surface @param {Target} target @param {string} text @param {(text: string) => void} onSubmit
 */
function openEditor(surface, target, text, onSubmit) {
  const input = Object.assign(document.createElement("input"), { className: "cw-editor", value: text });
  input.setAttribute("aria-label", "New name");
  positionOverTarget(input, target);
  /** @param {boolean} shouldSubmit */
  const closeEditor = (shouldSubmit) => {
    input.onblur = null;
    if (shouldSubmit) onSubmit(input.value);
    input.remove();
  };
  input.onblur = () => closeEditor(input.value !== text);
  input.onkeydown = (event) => {
    event.stopPropagation();
    if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
    closeEditor(event.key === "Enter");
    surface.focus({ preventScroll: true });
  };
  surface.append(input);
  input.focus();
  input.select();
}

/**
 * Suppress JupyterLab's unmodified-key shortcuts ("d d" deletes a cell), but not Ctrl-S or Shift-Enter.
 * @param {KeyboardEvent} event
 */
function suppressNotebookShortcuts(event) {
  if (!(event.target instanceof Element && event.target.closest(".cw-panel"))) return;
  const isCommand = event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && event.key === "Enter");
  // Set on the focused element: Lumino matches shortcuts from it upward, and the notebook's selectors match it directly.
  event.target.toggleAttribute("data-lm-suppress-shortcuts", !isCommand);
}

/** @param {RenderContext} context */
function render({ model, el, signal }) {
  el.classList.add("cw-overlay");
  const surface = addDiv("cw-surface", el);
  surface.setAttribute("role", "application");
  const [outlines, hover] = [addDiv("", surface), addDiv("cw-hover", surface)];
  const tooltip = createTooltip(el);
  /** @type {() => Scene} */
  const getScene = () => model.get("scene");
  const queue = createPickQueue(model, renderOutlines);
  let [cursor, draggedIndex, dragId] = [-1, -1, ""];
  let lastPress = { time: -Infinity, x: 0, y: 0, serial: -1, index: -1 };
  let [lastKeyTime, hasLastInput] = [-Infinity, false];

  function renderScene() {
    const { width, height, title, targets } = getScene();
    Object.assign(surface.style, { width: `${width}px`, height: `${height}px` });
    surface.setAttribute("aria-label", title);
    surface.tabIndex = targets.some(getStopPredicate(targets)) ? 0 : -1;
    if (!queue.isBusy()) hideHover();
    renderOutlines();
  }

  function renderOutlines() {
    surface.ariaBusy = String(queue.isBusy());
    const { targets } = getScene();
    /** @type {number[]} */
    const activeIndices = model.get("active_indices").filter((/** @type {number} */ index) => targets[index]);
    outlines.replaceChildren();
    for (const index of activeIndices) if (targets[index][6] !== "drag") positionOverTarget(addDiv("cw-active", outlines), targets[index]);
    if (!targets[cursor] || (!queue.isBusy() && !activeIndices.includes(cursor))) cursor = activeIndices.at(-1) ?? cursor;
    // Scroll the active target into the frame's viewport without scrolling the page.
    const frame = el.closest(".cw-scrollable");
    if (frame && activeIndices.length && !queue.isBusy()) {
      const [, top, , bottom] = targets[cursor];
      requestAnimationFrame(() => {
        frame.scrollTop = Math.min(top, Math.max(frame.scrollTop, bottom - frame.clientHeight));
      });
    }
  }

  function hideHover() {
    hover.hidden = tooltip.element.hidden = true;
  }

  /** @param {number} index @param {number} x @param {number} top @param {number} bottom */
  function showHover(index, x, top, bottom) {
    const target = getScene().targets[index];
    surface.dataset.mode = target?.[6] ?? "";
    if (!target) return hideHover();
    hover.hidden = target[6] === "drag" || target.length > 7;
    positionOverTarget(hover, target);
    tooltip.show(target[4], x, top, bottom);
  }

  /** @param {string} kind @param {number} index @param {string} [gestureId] */
  function sendPick(kind, index, gestureId) {
    const mode = getScene().targets[index]?.[6];
    if (!mode || (kind === "edit" && mode !== "edit")) return;
    cursor = index;
    surface.ariaBusy = "true";
    if (kind === "click" && mode === "toggle") kind = "toggle";
    queue.push({ kind, serial: getScene().serial, index, gesture_id: gestureId });
  }

  /** @param {MouseEvent} event */
  function findTargetIndex(event) {
    if (event.target instanceof HTMLInputElement) return -1;
    const { left, top } = surface.getBoundingClientRect();
    return getScene().targets.findLastIndex((target) => containsPoint(target, event.clientX - left, event.clientY - top));
  }

  /** @param {number} index */
  const isDraggable = (index) => getScene().targets[index]?.[6] === "drag";

  /** Move the cursor to `index`. On entering a slider, move to its current value so that it does not change. @param {number} index */
  function moveCursor(index) {
    if (index < 0) return;
    cursor = isDraggable(index) && !isDraggable(cursor) ? (model.get("active_indices").find(isDraggable) ?? index) : index;
    sendPick("move", cursor);
  }

  surface.onpointerdown = (event) => {
    const index = findTargetIndex(event);
    if (event.button !== 0) return;
    const { serial, targets } = getScene();
    const press = { time: event.timeStamp, x: event.clientX, y: event.clientY, serial, index };
    const distance = Math.hypot(press.x - lastPress.x, press.y - lastPress.y);
    const isDoubleClick = press.time - lastPress.time < DOUBLE_CLICK_MS && distance < DOUBLE_CLICK_PIXELS;
    const isToggle = event.ctrlKey || event.metaKey || event.shiftKey || targets[index]?.[6] === "toggle";
    // A double click is one gesture, and its second click is sent only if another target is under the pointer.
    if (!isDoubleClick) dragId = Math.random().toString(36);
    const isSameTarget = serial === lastPress.serial && index === lastPress.index;
    if (isToggle || !isDoubleClick || !isSameTarget) sendPick(isToggle ? "toggle" : "click", index, dragId);
    lastPress = press;
    if (!isDraggable(index)) return;
    draggedIndex = index;
    surface.setPointerCapture(event.pointerId);
  };
  surface.onpointermove = (event) => {
    const index = findTargetIndex(event);
    showHover(index, event.clientX + 14, event.clientY - 8, event.clientY + 16);
    if (draggedIndex >= 0 && index !== draggedIndex && isDraggable(index)) {
      sendPick("move", (draggedIndex = index), dragId);
    }
  };
  surface.onlostpointercapture = () => (draggedIndex = -1);
  surface.onpointerleave = surface.onblur = hideHover;
  surface.ondblclick = (event) => sendPick("edit", findTargetIndex(event));
  surface.onkeydown = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.shiftKey) return;
    const { targets } = getScene();
    const firstIndex = targets.findIndex(getStopPredicate(targets));
    const from = targets[cursor] ? cursor : -1;
    if (event.key in ARROW_DIRECTIONS) moveCursor(from < 0 ? firstIndex : findNeighbor(targets, from, ARROW_DIRECTIONS[event.key]));
    else if (event.key === "Home") moveCursor(firstIndex);
    else if (event.key === "End") moveCursor(targets.findLastIndex(getStopPredicate(targets)));
    else if (event.key === "Enter" || event.key === " ") sendPick("click", from < 0 ? firstIndex : from);
    else if (event.key === "F2") sendPick("edit", from);
    else return event.key === "Escape" ? hideHover() : undefined;
    event.preventDefault();
    event.stopPropagation();
    if (!targets[cursor]) return;
    lastKeyTime = event.timeStamp;
    showHover(cursor, 0, 0, 0);
    hover.scrollIntoView({ block: "nearest", inline: "nearest" });
    const { left, top } = surface.getBoundingClientRect();
    const [x0, y0, x1, y1] = targets[cursor];
    showHover(cursor, left + (x0 + x1) / 2, top + Math.min(y0, y1) - 2, top + Math.max(y0, y1) + 2);
  };

  /** @param {{index: number, text: string}} request */
  function handleEditRequest({ index, text }) {
    // Every view of the model receives the request, as when one widget is displayed in two cells.
    if (!hasLastInput) return;
    const { serial, targets } = getScene();
    hideHover();
    openEditor(surface, targets[index], text, (text) => queue.push({ kind: "text", serial, index, text }));
  }

  let [reportedWidth, resizeTimer] = [0, 0];
  const resizeObserver = new ResizeObserver(() => {
    clearTimeout(resizeTimer);
    const reportWidth = () => {
      const width = Math.floor(el.getBoundingClientRect().width);
      if (width && width !== reportedWidth) model.send({ kind: "resize", width: (reportedWidth = width) });
    };
    resizeTimer = setTimeout(reportWidth, reportedWidth ? 60 : 0);
  });

  /** @param {Event} event */
  function recordInput({ target }) {
    hasLastInput = target instanceof Node && Boolean(el.closest(".cw-panel")?.contains(target));
  }

  model.on("change:scene", renderScene);
  model.on("change:active_indices", renderOutlines);
  model.on("change:acknowledged_id", queue.handleAcknowledgement);
  model.on("msg:custom", handleEditRequest);
  const options = { capture: true, passive: true, signal };
  for (const type of ["pointerdown", "click", "keydown"]) addEventListener(type, recordInput, options);
  addEventListener("keydown", suppressNotebookShortcuts, options);
  addEventListener("wheel", hideHover, options);
  addEventListener("scroll", (event) => event.timeStamp - lastKeyTime > KEY_SCROLL_MS && hideHover(), options);
  resizeObserver.observe(el);
  renderScene();

  return () => {
    resizeObserver.disconnect();
    tooltip.element.remove();
  };
}

export default connectChannel(render);
