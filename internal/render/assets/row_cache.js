/** @typedef {{offset: number, rows: Row[], more: boolean}} RowWindow Consecutive rows of a view. */
/** @typedef {Filters & {sort: NonNullable<Sort>[]}} RowQuery */
/** @typedef {{rows: Row[], minRowCount: number, more: boolean}} RowPage Unless `more`, minRowCount is exact. */

/**
 * @typedef {object} RowCache
 * @property {string} key The query, as JSON.
 * @property {(first: number, count: number, progressLabel: string) => Promise<RowPage>} getPage
 * @property {() => void} abandon Cancels the pending request.
 */

const MAX_WINDOWS = 5, PREFETCH_ROW_COUNT = 300;

// Holds a bounded number of windows of one query's rows. The saved rows are the first window of the default query.
/** @type {(explorer: Explorer, query: RowQuery) => RowCache} */
const createRowCache = ({ table, request }, query) => {
  const isDefault = !query.filter && !query.conditions.length && !query.sort.length;
  /** @type {RowWindow[]} */
  const savedWindows = isDefault ? [{ offset: 0, rows: table.rows, more: table.more }] : [];
  /** @type {RowWindow[]} */
  let windows = [];
  /** @type {{offset: number, promise: Promise<void>} | null} */
  let fetching = null;
  const abandoned = new AbortController();
  const getEnd = (/** @type {RowWindow} */ { offset, rows }) => offset + rows.length;
  const findWindow = (/** @type {number} */ index) =>
    [...savedWindows, ...windows].find((window) => index >= window.offset && (index < getEnd(window) || !window.more));
  /** @type {(offset: number, label: string) => Promise<void>} */
  const fetchWindow = (offset, label) => {
    if (fetching?.offset === offset) return fetching.promise;
    const promise = request("rows", { ...query, offset }, { label, signal: abandoned.signal }).then((result) => {
      windows = [{ offset, rows: result.rows, more: result.more }, ...windows].slice(0, MAX_WINDOWS);
    }).finally(() => {
      if (fetching?.promise === promise) fetching = null;
    });
    fetching = { offset, promise };
    return promise;
  };
  return {
    key: JSON.stringify(query),
    abandon: () => abandoned.abort(),
    async getPage(first, count, label) {
      /** @type {Row[]} */
      const rows = [];
      for (;;) {
        const index = first + rows.length, window = findWindow(index);
        if (!window) {
          await fetchWindow(index, label);
          continue;
        }
        rows.push(...window.rows.slice(index - window.offset, first + count - window.offset));
        if (rows.length < count && window.more) continue;
        const end = getEnd(window), isNearEnd = first > 0 && end - first - count < PREFETCH_ROW_COUNT;
        // If the prefetch fails, the page that needs its rows repeats the request and reports the error.
        if (window.more && isNearEnd && !findWindow(end)) fetchWindow(end, "Loading rows").catch(() => {});
        return { rows, minRowCount: end, more: window.more };
      }
    },
  };
};
