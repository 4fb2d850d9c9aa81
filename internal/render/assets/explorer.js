// The tabs, the filter and the progress of a table that queries the kernel.

const FILTER_DELAY_MILLISECONDS = 450, REMOVAL_POLL_MILLISECONDS = 1000;
const FILTER_PLACEHOLDER = "Filter all rows: text, or a condition such as price > 10";
/** @type {Record<string, string>} */
const HINTS_BY_CODE = {
  closed: "run the cell again: the kernel has restarted or does not reply",
  no_session: "start a session and run the cell again: this table's session has ended",
  expired: "run the cell again: the session no longer holds this frame",
};

/** @typedef {{label: string, progress?: Progress, cancel: () => void}} Activity */

// Displays the most recent of the pending requests. Its button cancels all of them.
const createActivityIndicator = () => {
  /** @type {Set<Activity>} */
  const activities = new Set();
  const cancelAll = () => {
    for (const activity of [...activities]) activity.cancel();
  };
  const text = html("span", { class: "sk-dim" }), bar = html("progress", { "aria-label": "Progress" });
  const element = html("span", { class: "sk-activity", hidden: "" },
    text, bar, html("button", { "aria-label": "Cancel", title: "Cancel (Esc)", onclick: cancelAll }, "Cancel"));
  const redraw = () => {
    const activity = [...activities].at(-1), progress = activity?.progress;
    element.hidden = !activity;
    text.textContent = progress?.is_waiting ? "Waiting for Spark" : (activity?.label ?? "");
    bar.title = progress?.total_tasks ? `${progress.done_tasks} of ${progress.total_tasks} tasks` : "";
    // Between two Spark jobs, every known task is done.
    const fraction = progress ? progress.done_tasks / progress.total_tasks : NaN;
    if (fraction < 1) bar.setAttribute("value", String(fraction));
    else bar.removeAttribute("value");
  };
  return { element, activities, redraw, cancelAll };
};

/** @type {(tabs: Tab[], select: (tab: Tab) => void) => HTMLElement[]} */
const drawTabButtons = (tabs, select) => {
  const buttons = tabs.map((tab, index) => html("button", {
    role: "tab", "aria-label": tab.name, onclick: () => select(tab),
    // The arrow keys move only the focus, because selecting a tab can start a Spark job.
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      const target = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: -1 }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      buttons.at(target % tabs.length)?.focus();
    },
  }, tab.name));
  return buttons;
};

// Returns the message of a failed request, with a button that repeats it. The filter box displays its own errors.
/** @type {(error: RequestError, retry: () => void) => HTMLElement | string} */
const drawFailure = ({ code, message }, retry) => {
  if (code === "filter") return "";
  return html("div", { class: "sk-head sk-failure", role: "alert" },
    html("span", { class: code === "cancelled" ? "sk-dim" : "sk-error" }, message),
    html("button", { type: "button", "aria-label": "Try again", onclick: retry }, "Try again"));
};

/** @type {(host: ExplorerHost, channel: Channel) => void} */
const mountExplorer = (host, channel) => {
  const { box, table, view } = host, slotPrefix = generateId(), { sessionEndCount } = channel;
  const indicator = createActivityIndicator();
  let lifetime = new AbortController();
  const unmount = (/** @type {string} */ code) => {
    if (lifetime.signal.aborted) return;
    lifetime.abort();
    // A kernel that is only slow replies later. The selected tab and an open form must survive that.
    host.suspended = { channel, resume: attach };
    host.showSavedRows(HINTS_BY_CODE[code], code !== "closed");
  };

  /** @type {Map<string, AbortController>} */
  const controllersByKind = new Map();
  /** @type {Explorer["request"]} */
  const request = async (kind, params = {}, { signal, label, onProgress, onPartial } = {}) => {
    controllersByKind.get(kind)?.abort();
    const controller = new AbortController();
    controllersByKind.set(kind, controller);
    /** @type {Activity} */
    const activity = { label: label ?? "", cancel: () => controller.abort() };
    if (label) indicator.activities.add(activity);
    indicator.redraw();
    // No event reports that an output was cleared, after which its Spark jobs would have no Cancel button.
    const removalTimer = setInterval(() => box.isConnected || controller.abort(), REMOVAL_POLL_MILLISECONDS);
    try {
      return await channel.send({ kind, slot: `${slotPrefix} ${kind}`, handle: table.handle, params }, {
        signal: AbortSignal.any([controller.signal, lifetime.signal, ...(signal ? [signal] : [])]),
        onPartial,
        onProgress: (progress) => {
          activity.progress = progress;
          indicator.redraw();
          onProgress?.(progress);
        },
      });
    } catch (error) {
      const { code, message } = /** @type {RequestError} */ (error);
      if (code in HINTS_BY_CODE) unmount(code);
      if (code === "filter") filterBox.setError(message);
      throw error;
    } finally {
      clearInterval(removalTimer);
      indicator.activities.delete(activity);
      indicator.redraw();
    }
  };

  /** @type {string[]} */
  let conditions = [];
  let filterTimer = 0;
  const chips = html("div", { class: "sk-head sk-conditions", hidden: "" });
  const applyFilter = () => {
    clearTimeout(filterTimer);
    Object.assign(view, { filter: filterBox.input.value.trim(), page: 0 });
    filterBox.setError("");
    mountedTabs.get(selectedTab)?.refresh?.();
  };
  const setConditions = (/** @type {string[]} */ changed) => {
    conditions = [...new Set(changed)];
    chips.hidden = !conditions.length;
    chips.replaceChildren(...conditions.map((condition) => html("button", {
      title: condition, "aria-label": `Remove ${condition}`,
      onclick: () => {
        setConditions(conditions.filter((other) => other !== condition));
        filterBox.input.focus();
      },
    }, html("code", {}, condition))));
    applyFilter();
  };
  const filterBox = drawFilterBox({
    value: view.filter, placeholder: FILTER_PLACEHOLDER,
    oninput: () => {
      clearTimeout(filterTimer);
      filterTimer = setTimeout(applyFilter, FILTER_DELAY_MILLISECONDS);
    },
    onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && !event.isComposing && applyFilter(),
  });
  /** @type {Explorer} */
  const explorer = {
    table, view, request,
    getFilters: () => ({ filter: view.filter, conditions }),
    addCondition: (condition) => setConditions([...conditions, condition]),
  };

  /** @type {Map<Tab, {panel: HTMLElement, toolbar: HTMLElement, refresh: (() => void) | undefined}>} */
  const mountedTabs = new Map();
  const tabs = TABS.filter((tab) => tab.isAvailable?.(table.columns) ?? true);
  let selectedTab = tabs[0];
  const body = html("div", {}), tools = html("span", {});
  const filterRow = html("div", {}, html("div", { class: "sk-head sk-filter-row" }, filterBox.element, tools), chips);
  const selectTab = (/** @type {Tab} */ tab) => {
    selectedTab = tab;
    tabButtons.forEach((button, index) => {
      Object.assign(button, { ariaSelected: String(tabs[index] === tab), tabIndex: tabs[index] === tab ? 0 : -1 });
    });
    filterRow.hidden = !tab.usesFilter;
    const mounted = mountedTabs.get(tab) ?? {
      panel: html("div", { role: "tabpanel" }), toolbar: html("span", { class: "sk-tools" }), refresh: undefined,
    };
    body.replaceChildren(mounted.panel);
    tools.replaceChildren(mounted.toolbar);
    if (!mountedTabs.has(tab)) {
      mountedTabs.set(tab, mounted);
      mounted.refresh = tab.mount(mounted.panel, explorer, mounted.toolbar) ?? undefined;
    }
    mounted.refresh?.();
  };
  const tabButtons = drawTabButtons(tabs, selectTab);
  const tabRow = html("div", { class: "sk-tabs" }, html("span", { role: "tablist" }, tabButtons), indicator.element);
  const attach = () => {
    lifetime = new AbortController();
    box.addEventListener(CHANNEL_EVENT, () => {
      if (!channel.isOpen) unmount("closed");
      else if (channel.sessionEndCount !== sessionEndCount) unmount("no_session");
    }, { signal: lifetime.signal });
    box.addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || !indicator.activities.size) return;
      event.preventDefault();
      event.stopPropagation();
      indicator.cancelAll();
    }, { signal: lifetime.signal });
    view.page = 0;
    filterBox.input.value = view.filter;
    replaceContent(box, tabRow, filterRow, body);
    selectTab(selectedTab);
  };
  attach();
};
