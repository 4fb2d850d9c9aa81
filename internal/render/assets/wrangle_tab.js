// The Wrangle tab: its list of steps, their history, and the requests that follow each change.

const PREVIEW_DELAY_MILLISECONDS = 350;

/** @typedef {{operations: Operation[], key: string, steps: Step[], reopened: {function: string} | null}} OpenedSteps */
/** @typedef {{steps: Step[], selected: number}} StepHistoryEntry */

/**
 * @typedef {object} StepEditor
 * @property {Step} step
 * @property {Operation} operation
 * @property {string[]} sources
 * @property {string} drawnColumns
 * @property {Set<string>} changedNames The parameters that have changed since the last call of loadPendingChoices.
 */

// The result of the most recent request of one kind. A request with the same params is not sent again.
/** @template Result */
class LatestRequest {
  /** @type {Result | undefined} */
  value;
  /** @type {RequestError | undefined} */
  error;
  isPending = false;
  #key = "";
  #controller = new AbortController();
  #completion = Promise.resolve();

  /** @param {Explorer} explorer @param {string} kind @param {string} label @param {() => void} onChange */
  constructor(explorer, kind, label, onChange) {
    this.explorer = explorer;
    this.kind = kind;
    this.label = label;
    this.onChange = onChange;
  }

  isFor(/** @type {object} */ params) {
    return this.#key === JSON.stringify(params);
  }

  // Cancels the request, and keeps its last value.
  reset() {
    this.#controller.abort();
    this.#key = "";
    this.error = undefined;
    this.isPending = false;
  }

  send(/** @type {object} */ params) {
    if (this.isFor(params)) return this.#completion;
    this.reset();
    this.#key = JSON.stringify(params);
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    const update = (/** @type {object} */ changes) => {
      if (signal.aborted) return;
      Object.assign(this, changes);
      this.onChange();
    };
    update({ isPending: true });
    this.#completion = this.explorer
      .request(this.kind, JSON.parse(this.#key), { signal, label: this.label, onPartial: (value) => update({ value }) })
      .then((value) => update({ value, isPending: false }), (error) => update({ error, isPending: false }));
    return this.#completion;
  }
}

/** @type {(panel: HTMLElement, explorer: Explorer, opened: OpenedSteps) => void} */
const mountWrangler = (panel, explorer, { operations, key, steps: openedSteps, reopened }) => {
  let steps = openedSteps, selected = steps.length - 1, selectedColumnName = "", isAffectedOnly = false, timer = 0;
  /** @type {"" | "menu" | "code" | "import"} */
  let drawer = "";
  /** @type {StepEditor | null} */
  let editor = null;
  /** @type {Record<"undo" | "redo", StepHistoryEntry[]>} */
  const history = { undo: [], redo: [] };
  /** @type {WeakMap<Step, StepStatus>} */
  const statuses = new WeakMap();

  /** @type {LatestRequest<Preview>} */
  const preview = new LatestRequest(explorer, "wrangle_preview", "Previewing", () => showPreview());
  /** @type {LatestRequest<Effects>} */
  const effects = new LatestRequest(explorer, "wrangle_effects", "Counting on all rows", () => redrawEffects());
  /** @type {LatestRequest<Suggestion[]>} */
  const suggestions = new LatestRequest(explorer, "wrangle_suggestions", "Looking for problems in all rows",
    () => redrawSuggestions());

  const toolbar = html("div", { class: "sk-head sk-toolbar" }), drawerElement = html("div", { class: "sk-drawer" });
  const stepList = html("div", {}), form = html("div", {}), fields = html("div", { class: "sk-fields" });
  const formFooter = html("div", {}), suggestionList = html("div", { class: "sk-suggestions" });
  const effectList = html("div", {
    class: "sk-effects", role: "group", "aria-label": "Effect on all rows", "aria-live": "polite",
  });
  const grid = html("div", {}), footer = html("div", { class: "sk-foot" });

  const getOperation = (/** @type {Step} */ step) =>
    /** @type {Operation} */ (operations.find(({ name }) => name === step.operation));
  // While a step is edited, its copy takes its index, which for a new step is past the end.
  const getVisibleSteps = () => (editor ? steps.toSpliced(selected, 1, editor.step) : steps);
  const getPreviewParams = () => ({ reopened, steps: getVisibleSteps(), selected, isAffectedOnly });
  const getEffectParams = () => ({ reopened, steps: getVisibleSteps().slice(0, selected + 1), selected });
  const getSuggestionParams = () => ({ reopened, steps });
  const getCurrentPreview = () =>
    (preview.isFor(getPreviewParams()) && !preview.isPending && !preview.error ? preview.value : undefined);
  const getSelectedStatus = () => getCurrentPreview()?.steps[selected];
  const isSelectedRunnable = () => !!getSelectedStatus()?.code && !getCurrentPreview()?.error;

  // The first rows come first, so that the jobs on all rows do not delay them.
  const refresh = async () => {
    clearTimeout(timer);
    loadPendingChoices();
    if (!effects.isFor(getEffectParams())) {
      effects.reset();
      effects.value = undefined;
    }
    if (!suggestions.isFor(getSuggestionParams()) || (editor && suggestions.isPending)) suggestions.reset();
    const completion = preview.send(getPreviewParams());
    redrawAll();
    await completion;
    if (isSelectedRunnable()) await effects.send(getEffectParams());
    const current = getCurrentPreview();
    if (!current?.cell || editor) return;
    // Cancel applies to all the work that a change has started.
    if (effects.error?.code !== "cancelled" || suggestions.isFor(getSuggestionParams())) {
      await suggestions.send(getSuggestionParams());
    } else {
      suggestions.error = effects.error;
      redrawSuggestions();
    }
  };
  const retry = (/** @type {LatestRequest<unknown>} */ request) => () => {
    request.reset();
    if (request === suggestions) suggestions.send(getSuggestionParams());
    else refresh();
  };
  const select = (/** @type {number} */ index) => {
    if (index !== selected) isAffectedOnly = false;
    selected = index;
    refresh();
  };
  const restore = (/** @type {StepHistoryEntry} */ entry) => {
    steps = entry.steps;
    editor = null;
    suggestions.value = undefined;
    // The kernel holds the steps, so that they survive a reload of the page. Any error recurs in the preview.
    explorer.request("wrangle_save", { key, steps }).catch(() => {});
    select(Math.min(entry.selected, steps.length - 1));
  };
  /** @type {(steps: Step[], selected: number) => void} */
  const commit = (changedSteps, index) => {
    history.undo.push({ steps, selected });
    history.redo = [];
    restore({ steps: changedSteps, selected: index });
  };
  /** @type {(from: StepHistoryEntry[], to: StepHistoryEntry[]) => void} */
  const moveInHistory = (from, to) => {
    to.push({ steps, selected });
    restore(/** @type {StepHistoryEntry} */ (from.pop()));
  };

  /** @type {(index: number, step: Step) => void} */
  const openEditor = (index, step) => {
    const operation = getOperation(step);
    // A reopened or suggested step lacks the arguments that do not apply to its choices.
    const values = { ...createArguments(operation.parameters), ...structuredClone(step.arguments) };
    editor = {
      step: { operation: step.operation, arguments: values },
      operation, sources: [], drawnColumns: "", changedNames: new Set(),
    };
    if (drawer === "menu") setDrawer("");
    const isNew = index === steps.length;
    select(index);
    replaceContent(form, html("form", { "aria-label": operation.title, onsubmit: applyEditor },
      html("b", {}, operation.title), fields, formFooter));
    redrawForm();
    /** @type {HTMLElement | null} */ (form.querySelector("input, select, textarea"))?.focus({ preventScroll: true });
    for (const { name } of operation.parameters) {
      if (name === "kind" || (isNew && name === "column")) loadChoices(name);
    }
  };
  const closeEditor = () => {
    editor = null;
    select(Math.min(selected, steps.length - 1));
    focusToolbar();
  };
  const applyEditor = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const draft = editor;
    clearTimeout(timer);
    await loadPendingChoices();
    await preview.send(getPreviewParams());
    if (!draft || editor !== draft || !isSelectedRunnable()) return;
    commit(getVisibleSteps(), selected);
    focusToolbar();
  };
  const focusToolbar = () => toolbar.querySelector("button")?.focus({ preventScroll: true });

  // Requests the session's frames or tables, or the arguments that the data determines, after changedName has changed.
  const loadChoices = async (/** @type {string} */ changedName) => {
    const draft = editor, params = getEffectParams();
    const discovered = draft?.operation.parameters.find(({ discoveredFrom }) => discoveredFrom?.includes(changedName));
    try {
      if (draft && changedName === "kind") draft.sources = await explorer.request("wrangle_sources", params);
      else if (draft && discovered) {
        const values = await explorer.request("wrangle_discover", { ...params, parameter: discovered.name },
          { label: "Reading the values" });
        draft.step.arguments[discovered.name] = discovered.control === "list" ? values : (values[0] ?? "");
      } else return;
    } catch (error) {
      const failure = /** @type {RequestError} */ (error);
      if (editor === draft && failure.code !== "cancelled") {
        fields.append(drawFailure(failure, () => loadChoices(changedName)));
      }
      return;
    }
    if (editor !== draft) return;
    redrawForm();
    refresh();
  };
  const loadPendingChoices = async () => {
    const names = [...(editor?.changedNames ?? [])];
    editor?.changedNames.clear();
    await Promise.all(names.map(loadChoices));
  };
  const redrawForm = () => {
    if (!editor) return;
    const { inputColumns = [], otherColumns = [] } = preview.value ?? {};
    editor.drawnColumns = JSON.stringify([inputColumns, otherColumns]);
    redrawFields(fields, editor.operation, editor.step.arguments, {
      inputColumns, otherColumns, sources: editor.sources,
      onChange: (name, isTyping) => {
        if (editor && name === "kind") editor.step.arguments.source = "";
        if (!isTyping) redrawForm();
        editor?.changedNames.add(name);
        clearTimeout(timer);
        timer = setTimeout(refresh, isTyping ? PREVIEW_DELAY_MILLISECONDS : 0);
      },
    });
  };

  const showPreview = () => {
    const current = getCurrentPreview();
    if (current) {
      getVisibleSteps().forEach((step, index) => {
        statuses.set(step, current.steps[index]);
      });
      if (editor?.drawnColumns !== JSON.stringify([current.inputColumns, current.otherColumns])) redrawForm();
    }
    redrawAll();
  };
  const setDrawer = (/** @type {typeof drawer} */ name) => {
    drawer = name;
    const add = (/** @type {Operation} */ { name, parameters }) => {
      const column = preview.value?.columns.find(({ name }) => name === selectedColumnName);
      selectedColumnName = "";
      openEditor(steps.length, { operation: name, arguments: createArguments(parameters, column) });
    };
    replaceContent(drawerElement,
      name === "menu" ? drawOperationMenu(operations, add) : name === "import" ? drawImportForm() : null);
    redrawToolbar();
  };
  const drawImportForm = () => {
    const input = /** @type {HTMLTextAreaElement} */ (html("textarea", {
      "aria-label": "Cell to open", rows: 6, spellcheck: false, placeholder: "Paste a cell that this tab generated",
    }));
    const error = html("div", { class: "sk-error", role: "alert" });
    const onclick = () => explorer.request("wrangle_parse", { reopened, cell: input.value }, { label: "Opening" })
      .then((/** @type {Step[]} */ parsed) => {
        setDrawer("");
        commit(parsed, parsed.length - 1);
      }, ({ message }) => error.replaceChildren(message));
    return html("div", {}, input, html("button", { onclick }, "Open its steps on this frame"), error);
  };

  const redrawToolbar = () => {
    const code = (!editor && steps.some(({ disabled }) => !disabled) && getCurrentPreview()?.cell) || "";
    /** @type {(name: typeof drawer, label: string, className?: string) => HTMLElement} */
    const drawToggle = (name, label, className) => html("button", {
      class: className, "aria-label": label, "aria-expanded": drawer === name,
      disabled: editor && name !== "code" ? "" : null, onclick: () => setDrawer(drawer === name ? "" : name),
    }, label);
    /** @type {(label: string, from: StepHistoryEntry[], to: StepHistoryEntry[]) => HTMLElement} */
    const drawHistoryButton = (label, from, to) => html("button", {
      "aria-label": label, "aria-disabled": !from.length || !!editor,
      onclick: () => from.length && !editor && moveInHistory(from, to),
    }, label);
    const getCode = () => code;
    const exportButtons = [drawCopyButton("Copy the cell", getCode), drawInsertButton("Insert the cell", getCode)];
    for (const button of exportButtons) button?.toggleAttribute("disabled", !code);
    replaceContent(toolbar,
      drawToggle("menu", "Add a step", "sk-add"),
      drawHistoryButton("Undo", history.undo, history.redo), drawHistoryButton("Redo", history.redo, history.undo),
      drawToggle("import", "Open a cell"), drawToggle("code", "Show the code", "sk-end"), ...exportButtons);
    if (drawer === "code") {
      const text = preview.value?.cell || "The code appears when every enabled step is valid.";
      replaceContent(drawerElement, html("pre", { tabindex: 0, role: "group", "aria-label": "Code" }, text));
    }
  };
  const redrawEffects = () => {
    const current = getCurrentPreview();
    effectList.ariaBusy = String(!current);
    if (!current) return;
    effectList.hidden = !isSelectedRunnable();
    const counts = effects.value ? drawEffectCounts(effects.value) : [];
    if (effects.error) counts.push(html("li", {}, drawFailure(effects.error, retry(effects))));
    else if (!counts.length) counts.push(html("li", { class: "sk-dim" }, "Counting…"));
    replaceContent(effectList, html("span", { class: "sk-label" }, `Effect of step ${selected + 1} on all rows`),
      drawEffectList(current, counts));
  };
  const redrawSuggestions = () => {
    const { value, error, isPending } = suggestions, isCurrent = suggestions.isFor(getSuggestionParams()) && !isPending;
    const apply = (/** @type {Suggestion} */ suggestion) => {
      // The others remain until the next profile, unless they are alternatives for the same conversion.
      const getTarget = (/** @type {Suggestion} */ { step }) => step.arguments.column ?? step;
      commit([...steps, suggestion.step], steps.length);
      suggestions.value = value?.filter((other) => getTarget(other) !== getTarget(suggestion));
      redrawSuggestions();
      focusToolbar();
    };
    const note = isCurrent ? "Nothing to suggest." : getCurrentPreview()?.cell === "" ? "" : "Reading all rows…";
    suggestionList.hidden = !!editor;
    replaceContent(suggestionList, html("span", { class: "sk-label" }, "Suggestions"),
      error ? drawFailure(error, retry(suggestions))
        : value?.length ? drawSuggestions(value, apply) : html("div", { class: "sk-dim" }, note));
    suggestionList.querySelector("ul")?.setAttribute("aria-busy", String(!isCurrent));
  };
  const redrawGrid = () => {
    const current = getCurrentPreview();
    grid.ariaBusy = String(!current && !preview.error);
    if (preview.error) replaceContent(grid, drawFailure(preview.error, retry(preview)));
    if (!current) return;
    const { columns, rows, hasMoreRows, affected, error } = current;
    const selectColumn = (/** @type {number} */ index) => {
      selectedColumnName = selectedColumnName === columns[index].name ? "" : columns[index].name;
      if (selectedColumnName && !editor) setDrawer("menu");
      redrawGrid();
    };
    replaceContent(grid, error ? drawFailure(Object.assign(Error(error), { code: "failed" }), retry(preview))
      : drawPreviewGrid(current, isAffectedOnly && affected === "dropped",
        columns.findIndex(({ name }) => name === selectedColumnName), selectColumn));
    const toggle = html("label", { class: "sk-end" }, html("input", {
      type: "checkbox", "aria-label": `Only ${affected} rows`, checked: isAffectedOnly ? "" : null,
      onchange: () => {
        isAffectedOnly = !isAffectedOnly;
        refresh();
      },
    }), ` Only ${affected} rows`);
    const note = reopened ? `Reopened from ${reopened.function}. Its cell is never modified.`
      : current.cell && !current.hasCall ? "No variable holds this frame, so the cell only defines a function." : "";
    replaceContent(footer,
      html("span", {}, `${hasMoreRows ? "First " : ""}${formatRowCount(rows.length)}`, note && ` · ${note}`),
      affected ? toggle : null);
  };
  const redrawAll = () => {
    redrawToolbar();
    replaceContent(stepList, drawStepList({
      steps, selected, isEditing: !!editor, select, commit, edit: (index) => openEditor(index, steps[index]),
      getStatus: (step) =>
        statuses.get(step) ?? { summary: getOperation(step).title, code: "", error: null, isBlocked: false },
    }));
    form.hidden = !editor;
    const status = getSelectedStatus();
    const message = status?.isBlocked ? "An earlier step has an error." : (status?.error?.message ?? "");
    // The form's buttons are not redrawn, since a redraw between a press and its release would lose the click.
    formError.className = status?.error?.isIncomplete ? "sk-dim" : "sk-error";
    formError.textContent = message;
    applyButton.ariaDisabled = String(!!getCurrentPreview() && !isSelectedRunnable());
    redrawEffects();
    redrawSuggestions();
    redrawGrid();
  };

  const formError = html("div", { role: "alert" }), applyButton = html("button", { class: "sk-primary" }, "Apply");
  formFooter.append(formError, html("div", { class: "sk-buttons" },
    applyButton, html("button", { type: "button", onclick: closeEditor }, "Discard")));
  effectList.hidden = true;
  panel.replaceChildren(html("div", { class: "sk-wrangle" }, toolbar, drawerElement, html("div", { class: "sk-body" },
    html("div", { class: "sk-sidebar" }, stepList, form, suggestionList),
    html("div", { class: "sk-main" }, effectList, grid, footer))));
  refresh();
};

registerTab({
  name: "Wrangle",
  mount: (panel, explorer) => {
    const open = () => explorer.request("wrangle_open", {}, { label: "Opening" }).then(
      (opened) => mountWrangler(panel, explorer, opened),
      (error) => panel.replaceChildren(drawFailure(error, open)));
    open();
  },
});
