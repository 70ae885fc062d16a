// Prepended to every widget's script. See widgets/channel.py for why state does not use anywidget's own model.

/**
 * @typedef {{
 *   get(name: string): any,
 *   on(event: string, listener: (...args: any[]) => void): void,
 *   send(content: object, callbacks?: undefined, buffers?: ArrayBuffer[]): void,
 * }} ChannelModel
 * @typedef {{model: ChannelModel, el: HTMLElement, signal: AbortSignal, isConnected: () => boolean}} RenderContext
 *   `signal` aborts when the view is removed, which also removes the listeners that it added to `model`.
 *   `isConnected` is false for state that was saved in a notebook, and after the kernel has restarted.
 */

/** Return an anywidget definition that calls `render` with the channel's model. @param {(context: RenderContext) => any} render */
function connectChannel(render) {
  return {
    /** @param {{model: any, el: HTMLElement, signal: AbortSignal, host: any}} context */
    async render({ model, el, signal, host }) {
      const reference = model.get("channel");
      const channel = await model.widget_manager.get_model(reference.replace("anywidget:", ""));
      const proxy = await host.getModel(reference);
      if (!signal.aborted) return render({ model: proxy, el, signal, isConnected: () => channel.comm_live });
    },
  };
}

/**
 * Create an element with `properties`, and append it to `parent`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag @param {Partial<HTMLElementTagNameMap[NoInfer<Tag>]>} [properties]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function appendElement(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}
