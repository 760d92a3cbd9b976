// The world's values, and tables of them.

import { h } from './dom.js';
import { counted } from './format.js';
import { link, onMap, view } from './view.js';

/** Each element of an array is a column, and a browser is slow to lay out thousands. */
const MOST_COLUMNS = 100;

/**
 * A scalar's own text.
 * @param {Cell} cell
 */
export function plain(cell) {
  return typeof cell === 'string' ? cell.slice(1) : '';
}

/**
 * Control characters would be unseen, and some could turn the text about them around.
 * @param {string} text
 */
export function visible(text) {
  const spell = (/** @type {string} */ found) =>
    `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, spell);
}

/** @param {string} text */
export function isId(text) {
  return /^[1-9]\d{0,18}$/.test(text) && BigInt(text) < 2n ** 63n;
}

/** @param {string} id */
export function entityLink(id) {
  return link({ id, follow: '' }, { class: 'value' }, id);
}

/**
 * @param {Cell} cell
 * @returns {Element}
 */
export function cellOf(cell) {
  if (cell === null) return h('span.value.muted', {}, 'null');
  if (Array.isArray(cell) && cell.every((part) => typeof part === 'string' && /^[nb]/.test(part)))
    return h('span.value', {}, cell.map(plain).join(', '));
  if (Array.isArray(cell))
    return h(
      'span.value',
      {},
      cell.map((part, at) => [at > 0 && ', ', cellOf(part)]),
    );
  if (typeof cell !== 'string') {
    const left = cell.count - cell.items.length;
    const rows = cell.items.map((item) =>
      h(
        'tr',
        {},
        item.map((each) => h('td', {}, cellOf(each))),
      ),
    );
    return h(
      'div.long',
      {},
      rows.length > 0 &&
        h(
          'table.items',
          {},
          h(
            'tr',
            {},
            cell.fields.map((name) => h('th', {}, name)),
          ),
          rows,
        ),
      cell.count === 0 && h('span.muted', {}, 'no items'),
      left > 0 && h('p.muted', {}, `and ${counted(left, 'more item')}, which Tables has`),
    );
  }
  if (cell[0] === 'e') return entityLink(plain(cell));
  return h(
    'span.value',
    {},
    visible(plain(cell)),
    cell[0] === 'c' && h('span.muted', {}, ' … (cut short)'),
  );
}

/**
 * @param {Cell[][]} rows
 * @param {number} at
 */
function isNumberColumn(rows, at) {
  return rows.some(({ [at]: cell }) => typeof cell === 'string' && cell[0] === 'n');
}

/**
 * Each entity leads to the inspector, and has a pin that leads to the map.
 * @param {Rows} answer
 * @param {object} [head]
 * @param {(name: string) => import('./dom.js').Child} [head.title]
 * @param {(name: string) => import('./dom.js').Child} [head.below]
 */
export function tableOf({ columns: all, rows }, { title = visible, below } = {}) {
  const columns = all.slice(0, MOST_COLUMNS);
  const classes = columns.map((_, at) => isNumberColumn(rows, at) && 'number');
  const pin = (/** @type {Cell} */ cell) =>
    typeof cell === 'string' &&
    cell[0] === 'e' &&
    link(
      onMap(plain(cell)),
      { class: 'pin', title: 'Show on the map', 'aria-label': 'Show on the map' },
      '◎',
    );
  const rowOf = (/** @type {Cell[]} */ row) =>
    h(
      'tr',
      { class: row[0] === `e${view.id}` && 'is-chosen' },
      classes.map((name, at) => h('td', { class: name }, cellOf(row[at]), pin(row[at]))),
      h('td.filler', {}),
    );
  return h(
    'table',
    {},
    h(
      'thead',
      {},
      h(
        'tr',
        {},
        columns.map((name, at) => h('th', { class: classes[at] }, title(name))),
        h('td.filler', {}),
      ),
      below &&
        h(
          'tr',
          {},
          columns.map((name) => h('td', {}, below(name))),
          h('td.filler', {}),
        ),
    ),
    h('tbody', {}, rows.map(rowOf)),
  );
}

/** @param {Rows} answer */
export function remarksOf({ columns, remarks }) {
  const wide =
    columns.length > MOST_COLUMNS &&
    `Only the first ${MOST_COLUMNS} of ${counted(columns.length, 'column')} are shown. Name others in SQL.`;
  return [remarks?.trim(), wide].map((text) => text && h('p.remark', {}, text));
}
