/** @typedef {{value: string, count: number, condition?: string}} ValueCount */
/** @typedef {{label: string, count: number, condition: string}} Bin */

/**
 * @typedef {object} Statistics
 * @property {number} row_count
 * @property {number} nulls
 * @property {number} empty
 * @property {number} distinct
 * @property {string} min
 * @property {string} max
 * @property {number | null} mean
 * @property {number | null} standard_deviation
 * @property {string[]} quartiles
 * @property {Bin[]} histogram
 * @property {ValueCount[]} common
 * @property {ValueCount[]} missing
 */

/** @type {(count: number, total: number) => string} */
const formatShare = (count, total) => {
  const percentage = (100 * count) / Math.max(total, 1);
  if (count > 0 && percentage < 1) return "<1%";
  return count < total && percentage > 99 ? ">99%" : `${Math.round(percentage)}%`;
};

const formatStatistic = (/** @type {number | null} */ n) => n?.toLocaleString("en-US", {
  maximumSignificantDigits: 6, maximumFractionDigits: 1, roundingPriority: "morePrecision",
  notation: n && (Math.abs(n) >= 1e15 || Math.abs(n) < 1e-6) ? "scientific" : "standard",
});

const quoteIfPadded = (/** @type {string} */ text) => (/^$|^\s|\s$/.test(text) ? JSON.stringify(text) : text);

/** @type {(statistics: Statistics, addCondition: (condition: string) => void) => Child[]} */
const drawStatistics = (statistics, addCondition) => {
  const { row_count: rowCount, histogram, common, missing, quartiles } = statistics;
  /** @type {(label: string, count: number, condition: string | undefined, ...content: Child[]) => HTMLElement} */
  const drawButton = (label, count, condition, ...content) => html("button", {
    title: `${label}: ${formatRowCount(count)}`, "aria-label": `${label}: ${formatRowCount(count)}`,
    disabled: condition && count ? null : "", onclick: () => condition && addCondition(condition),
  }, content);
  /** @type {(values: ValueCount[], format: (value: string) => Child) => HTMLElement} */
  const drawValueCounts = (values, format) => html("div", { class: "sk-counts" },
    values.map(({ value, count, condition }) => drawButton(value, count, condition,
      html("i", { class: "sk-share", style: `width:${(100 * count) / rowCount}%` }), html("span", {}, format(value)),
      html("span", {}, formatInteger(count)), html("span", { class: "sk-dim" }, formatShare(count, rowCount)))));
  const maxBinCount = Math.max(...histogram.map((bin) => bin.count));
  const formatExtreme = (/** @type {string} */ text) => (text || statistics.empty ? quoteIfPadded(text) : null);
  const entries = Object.entries({
    Rows: formatInteger(rowCount), Distinct: formatInteger(statistics.distinct), Nulls: formatInteger(statistics.nulls),
    Mean: formatStatistic(statistics.mean), "Std. deviation": formatStatistic(statistics.standard_deviation),
    Min: formatExtreme(statistics.min), "25% (approx.)": quartiles[0], "Median (approx.)": quartiles[1],
    "75% (approx.)": quartiles[2], Max: formatExtreme(statistics.max),
  });
  return [
    histogram.length ? html("div", { class: "sk-histogram" }, histogram.map(({ label, count, condition }) =>
      drawButton(label, count, condition,
        html("i", { style: `height:${count ? Math.max((100 * count) / maxBinCount, 2) : 0}%` })))) : null,
    histogram.length ? html("div", { class: "sk-range sk-dim" },
      html("span", {}, statistics.min), html("span", {}, statistics.max)) : null,
    drawValueCounts(common, quoteIfPadded),
    drawValueCounts(missing, (value) => html("em", {}, value)),
    html("dl", {}, entries.flatMap(([name, text]) =>
      text ? [html("dt", {}, name), html("dd", { title: text }, text)] : [])),
  ];
};

// Returns a function that fills content with the statistics of a column over the filtered rows.
/** @type {(content: HTMLElement, explorer: Explorer, column: number, signal: AbortSignal) => () => void} */
const mountStatistics = (content, { request, getFilters, addCondition }, column, signal) => {
  let loadedKey = "", generation = 0;
  const refresh = async () => {
    const key = JSON.stringify(getFilters());
    if (key === loadedKey) return;
    const current = ++generation;
    loadedKey = key;
    content.ariaBusy = "true";
    try {
      const statistics = await request("statistics", { ...getFilters(), column }, { label: "Profiling", signal });
      const hadFocus = content.matches(":focus-within");
      replaceContent(content, ...drawStatistics(statistics, addCondition));
      if (hadFocus && !content.matches(":focus-within")) content.focus({ preventScroll: true });
    } catch (error) {
      if (current !== generation) return;
      loadedKey = "";
      content.replaceChildren(drawFailure(/** @type {RequestError} */ (error), refresh));
    }
    content.ariaBusy = "false";
  };
  content.append(html("span", { class: "sk-dim" }, "Reading all rows…"));
  return refresh;
};
