/**
 * @typedef {object} ExplorerHost What an output passes to the explorer that replaces its saved rows.
 * @property {HTMLElement} box
 * @property {Table} table
 * @property {View} view Shared, so that the filter and the sort survive a change in either direction.
 * @property {(reason: string, isPermanent: boolean) => void} showSavedRows
 * @property {{channel: object, resume: () => void}} [suspended] An explorer whose channel has closed, and may reopen.
 */

/** @typedef {{synapseKernelChannels?: Map<string | undefined, (host: ExplorerHost) => void>}} ChannelRegistry */

/** @type {(box: HTMLElement, table: Table, view: View, reason: string) => void} */
const mountSavedRows = (box, { columns, rows, more, total, handle }, view, reason) => {
  const grid = html("div", {}), status = html("span", { role: "status" }), pager = html("span", { class: "sk-end" });
  let matchingRows = rows, isFiltered = false;
  const update = (/** @type {Partial<View>} */ changes) => {
    const { filter, sort, page, pageSize } = Object.assign(view, changes);
    try {
      matchingRows = rows.filter(parseSavedFilter(filter, columns));
      isFiltered = !!filter;
      filterBox.setError("");
    } catch (error) {
      filterBox.setError(/** @type {Error} */ (error).message);
    }
    const count = matchingRows.length, first = page * pageSize;
    const sortedRows = !sort ? matchingRows : matchingRows.toSorted((a, b) =>
      compareCells(a[sort.column], b[sort.column], columns[sort.column].kind, sort.descending ? -1 : 1));
    const pageRows = sortedRows.slice(first, first + pageSize);
    replaceContent(grid, drawGrid({ columns, rows: pageRows, sort, onSort: (sort) => update({ sort, page: 0 }) }));
    if (rows.length > 20) replaceContent(pager, drawPager(view, first + pageSize < count, update));
    status.textContent = (pageRows.length < count ? `${formatPageRange(view, pageRows.length)} of ` : "") +
      (more && !isFiltered ? "the first " : "") + formatRowCount(count) +
      (isFiltered ? `, filtered from ${more ? "the first " : ""}${formatInteger(rows.length)}` : "");
  };
  const filterBox = drawFilterBox({
    value: view.filter, placeholder: "Filter: text, or column > value",
    oninput: (event) => update({ filter: event.target.value.trim(), page: 0 }),
  });
  const hint = reason || "run the cell again with a session and anywidget installed";
  const scope = `Only the first ${formatRowCount(rows.length)}${total ? ` of ${formatInteger(total)}` : ""} are here`;
  const notice = !more ? null : html("div", { class: "sk-notice", role: "note" }, html("b", {}, scope),
    ", and sorting and filtering see only these.", handle ? ` For all rows, statistics and charts, ${hint}.` : "");
  update({ page: 0 });
  replaceContent(box, notice, html("div", { class: "sk-head" }, filterBox.element), grid,
    html("div", { class: "sk-foot" }, status,
      handle && !more ? html("span", { role: "note" }, `· For statistics and charts, ${hint}.`) : null, pager));
};

// A separate function, so that the window's listener retains no rows after the output is cleared.
const forwardChannelEvents = (/** @type {WeakRef<HTMLElement>} */ reference) =>
  addEventListener(CHANNEL_EVENT, () => reference.deref()?.dispatchEvent(new Event(CHANNEL_EVENT)));

/** @type {(box: HTMLElement, table: Table) => void} */
const mountTable = (box, table) => {
  const view = { filter: "", sort: null, page: 0, pageSize: table.rows.length > 20 || table.more ? 10 : 20 };
  let canConnect = true;
  /** @type {ExplorerHost["showSavedRows"]} */
  const showSavedRows = (reason, isPermanent) => {
    canConnect = !isPermanent;
    mountSavedRows(box, table, view, reason);
    connect();
  };
  const connect = () => {
    const mountExplorer = /** @type {ChannelRegistry} */ (globalThis).synapseKernelChannels?.get(table.channel);
    if (!canConnect || !mountExplorer) return;
    canConnect = false;
    mountExplorer(host);
  };
  const host = { box, table, view, showSavedRows };
  // A front end would treat "a", "dd" or Enter as a notebook shortcut. VS Code implements the clipboard's shortcuts, so
  // keys with Ctrl must reach it. JupyterLab ignores those while the attribute is set, and must see only Ctrl+S.
  box.addEventListener("keydown", (event) => {
    const isCommand = event.ctrlKey || event.metaKey;
    if (!isCommand && !/^(Escape|F\d+)$/.test(event.key)) event.stopPropagation();
    box.toggleAttribute("data-lm-suppress-shortcuts", !(isCommand && /^s$/i.test(event.key)));
  });
  box.addEventListener(CHANNEL_EVENT, connect);
  forwardChannelEvents(new WeakRef(box));
  connect();
  if (canConnect) showSavedRows("", false);
};

// Front ends move or copy a script before they run it, so it finds its table by the data element that remains.
for (const data of document.querySelectorAll('script[data-sk-table="2"]')) {
  const box = data.parentNode?.querySelector(".sk-box");
  data.remove();
  if (box instanceof HTMLElement) mountTable(box, JSON.parse(data.textContent));
}
