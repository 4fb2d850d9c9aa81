/**
 * @typedef {object} RequestOptions
 * @property {AbortSignal} [signal] Cancels the request, on Spark too.
 * @property {string} [label] Text for the progress bar, which has a Cancel button. Without it there is no bar.
 * @property {(progress: Progress) => void} [onProgress]
 * @property {(result: any) => void} [onPartial]
 */

/**
 * @typedef {object} Explorer What a tab receives.
 * @property {Table} table
 * @property {View} view
 * @property {(kind: string, params?: object, options?: RequestOptions) => Promise<any>} request Sends a request about
 *   the table's frame, which supersedes the pending one of the same kind. It rejects with a RequestError.
 * @property {() => Filters} getFilters
 * @property {(condition: string) => void} addCondition
 */

/** @typedef {{filter: string, conditions: string[]}} Filters The box's text, and the clicked bars and values. */
/** @typedef {Error & {code: string}} RequestError The code is "cancelled" if it was cancelled or superseded. */

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {boolean} [usesFilter] Whether the filter box is visible with this tab.
 * @property {(columns: Column[]) => boolean} [isAvailable]
 * @property {(panel: HTMLElement, explorer: Explorer, toolbar: HTMLElement) => (() => void) | void} mount Called once
 *   for each table, when the tab is first selected. The function that it returns is called each time that the tab is
 *   selected, the first time too, and when the filter changes while it is. The toolbar is beside the filter box.
 */

/** @type {Tab[]} */
const TABS = [];
const registerTab = (/** @type {Tab} */ tab) => TABS.push(tab);

const CONFIRMATION_MILLISECONDS = 1500;

// The Clipboard API exists only on HTTPS and localhost, and JupyterLab is often served over plain HTTP.
const copyText = async (/** @type {string} */ text) => {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const setData = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", setData);
  const isCopied = document.execCommand("copy");
  document.removeEventListener("copy", setData);
  if (!isCopied) throw Error("The browser denied access to the clipboard.");
};

/** @type {(label: string, getText: () => string | Promise<string>) => HTMLElement} */
const drawCopyButton = (label, getText) => {
  const onclick = async () => {
    try {
      await copyText(await getText());
      Object.assign(button, { textContent: "Copied", title: "" });
    } catch (error) {
      Object.assign(button, { textContent: "Not copied", title: /** @type {Error} */ (error).message });
    }
    setTimeout(() => button.replaceChildren(label), CONFIRMATION_MILLISECONDS);
  };
  const button = html("button", { "aria-label": label, "aria-live": "polite", onclick }, label);
  return button;
};

// Returns null outside JupyterLab and Notebook 7, whose command linker handles the click as it bubbles.
/** @type {(label: string, getCode: () => string) => HTMLElement | null} */
const drawInsertButton = (label, getCode) => {
  if (!document.getElementById("jupyter-config-data")) return null;
  const commands = ["notebook:insert-cell-below", "notebook:replace-selection"];
  const onclick = () => {
    button.dataset.commandlinkerArgs = JSON.stringify({ commands, args: { text: getCode() } });
  };
  const button = html("button", {
    class: "sk-primary", "aria-label": label, "data-commandlinker-command": "apputils:run-all-enabled", onclick,
  }, label);
  return button;
};
