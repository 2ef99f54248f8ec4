// A table that sorts by any column, and filters by name.

import { processTag, summary } from "./data.js";
import { fill, h } from "./dom.js";
import { UNKNOWN, integer } from "./format.js";

const ROWS_AT_ONCE = 200;
const FILTER_FROM_ROWS = 12;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint]
 * @property {boolean} [isText] Sorts from A, and is filtered by. Numbers sort from the largest.
 * @property {(row: Row) => string | number | null | undefined} value
 * @property {(value: number, row: Row) => import("./dom.js").Child} [spell] For a known number.
 * @property {(row: Row) => import("./dom.js").Child | import("./dom.js").Child[]} [cell]
 */

/**
 * None if the recording has only one process.
 * @returns {Column<{ process: number }>[]}
 */
export function processColumn() {
  const column = { title: "Process", isText: true };
  return summary.processes > 1 ? [{ ...column, value: (row) => processTag(row.process) }] : [];
}

/**
 * @template Row
 * @param {string} name
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows In their first order.
 * @param {(row: Row) => string | undefined} [target] The address that a click on a row leads to.
 */
export function table(name, columns, rows, target) {
  let [order, limit] = [rows, ROWS_AT_ONCE];
  const body = h("tbody");
  const more = h("button", { class: "more", click: () => show(limit + 5 * ROWS_AT_ONCE) });
  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": `Filter ${name}`,
    input: () => show(ROWS_AT_ONCE),
  });

  /** @param {number} count */
  function show(count) {
    const wanted = filter.value.toLowerCase();
    /** @param {Row} row */
    const text = (row) =>
      columns.map((column) => (column.isText ? column.value(row) : "")).join(" ");
    const passing = wanted
      ? order.filter((row) => text(row).toLowerCase().includes(wanted))
      : order;
    limit = count;
    /** @param {Row} row */
    const line = (row) => {
      const [address, cells] = [target?.(row), columns.map((column) => tableCell(column, row))];
      const click = address ? () => (location.hash = address) : null;
      return h("tr", { class: address && "leads", click }, cells);
    };
    fill(body, passing.slice(0, limit).map(line));
    more.hidden = passing.length <= limit;
    fill(more, `Show more (${integer(passing.length - limit)} left)`);
  }

  const heads = columns.map((column) => {
    const click = () => {
      const first = column.isText ? "ascending" : "descending";
      const isAscending = (head.ariaSort === first) !== Boolean(column.isText);
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = isAscending ? "ascending" : "descending";
      order = sorted(rows, column, isAscending);
      show(limit);
    };
    const button = h("button", { click, title: column.hint }, column.title);
    const head = h("th", { scope: "col", class: column.isText && "text" }, button);
    return head;
  });

  show(limit);
  const grid = h("table", { "aria-label": name }, h("thead", {}, h("tr", {}, heads)), body);
  const title = h("div", "titled", h("h2", {}, name), rows.length >= FILTER_FROM_ROWS && filter);
  return h("section", {}, title, h("div", "card table", grid, more));
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {Row} row
 */
function tableCell({ value, isText, cell, spell = integer }, row) {
  const own = value(row);
  const content = cell ? cell(row) : typeof own === "number" ? spell(own, row) : (own ?? UNKNOWN);
  return h("td", { class: isText && "text" }, content);
}

/**
 * What is unknown comes last either way.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>} column
 * @param {boolean} isAscending
 */
function sorted(rows, column, isAscending) {
  const byText = new Intl.Collator("en", { numeric: true }).compare;
  return [...rows].sort((left, right) => {
    const [a, b] = [column.value(left) ?? null, column.value(right) ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const difference = column.isText ? byText(String(a), String(b)) : Number(a) - Number(b);
    return isAscending ? difference : -difference;
  });
}
