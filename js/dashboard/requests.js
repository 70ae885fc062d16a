// Requests to the kernel. Each one settles: with its result, with the kernel's error, or when the connection is lost.

/**
 * @typedef {{text: string, option?: string, choices?: [string | number, string][], form?: FormState,
 *   options?: Record<string, string>}} RequestError
 * @typedef {"connected" | "disconnected" | "dead"} ConnectionState
 */

// Below Tornado's default limit of 10 MB per message, so that no server setting is required.
const CHUNK_BYTES = 4_000_000;

/**
 * @param {ChannelModel & {widget_manager?: any}} model
 * @param {{onStatus: (text: string, fraction?: number) => void, onEvent: (message: any) => void,
 *   onConnectionChange: (state: ConnectionState) => void}} callbacks
 */
function createKernelClient(model, callbacks) {
  // An `IKernelConnection` of JupyterLab's services.
  const kernel = model.widget_manager?.kernel;
  /** @type {Map<string, {resolve: (result: any) => void, reject: (error: RequestError) => void}>} */
  const pendingRequests = new Map();
  /** @type {ConnectionState} */
  let connectionState = "connected";

  model.on("msg:custom", (message) => {
    const request = pendingRequests.get(message.id);
    if (message.type === "status") callbacks.onStatus(message.text, message.fraction ?? undefined);
    else if (message.type !== "response") callbacks.onEvent(message);
    else {
      pendingRequests.delete(message.id);
      if (message.error) request?.reject(message.error);
      else request?.resolve(message.result);
    }
  });

  function updateConnectionState() {
    // A restarted kernel has none of this page's widgets, so the state "dead" is final.
    if (connectionState === "dead") return;
    const isDead = ["dead", "restarting", "autorestarting"].includes(kernel.status);
    connectionState = isDead ? "dead" : kernel.connectionStatus === "connected" ? "connected" : "disconnected";
    if (connectionState !== "connected") {
      for (const request of pendingRequests.values()) request.reject({ text: "" });
      pendingRequests.clear();
    }
    callbacks.onConnectionChange(connectionState);
  }
  kernel?.connectionStatusChanged.connect(updateConnectionState);
  kernel?.statusChanged.connect(updateConnectionState);

  /** @param {string} type @param {object} parameters @param {ArrayBuffer[]} buffers @returns {Promise<any>} */
  function sendRequest(type, parameters = {}, buffers = []) {
    return new Promise((resolve, reject) => {
      if (connectionState !== "connected") return reject({ text: "" });
      const id = Math.random().toString(36);
      pendingRequests.set(id, { resolve, reject });
      model.send({ id, type, parameters }, undefined, buffers);
    });
  }

  /** Copy `file` to the kernel, one chunk at a time. @param {File} file */
  async function uploadFile(file) {
    await sendRequest("start_upload", { name: file.name, size: file.size });
    for (let start = 0; start < file.size; start += CHUNK_BYTES) {
      callbacks.onStatus(`Uploading ${file.name}…`, start / file.size);
      const chunk = await file
        .slice(start, start + CHUNK_BYTES)
        .arrayBuffer()
        .catch(() => {
          throw { text: `${file.name} could not be read. It may be a directory, or have changed since it was selected.` };
        });
      await sendRequest("append_chunk", {}, [chunk]);
    }
  }

  return { sendRequest, uploadFile };
}
