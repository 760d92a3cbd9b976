// The Tables screen: the schema, and the entities of each component and archetype.

import { plain, remarksOf, tableOf } from './cells.js';
import { errorNotice, find, h, show } from './dom.js';
import { grouped } from './format.js';
import { ask, Loader } from './requests.js';
import { columnsOf, statementsOf } from './statements.js';
import { adjust, go, link, view } from './view.js';
import { world } from './world.js';

const PAGE_ROWS = 100;
const rowsBox = find('table-rows', HTMLElement);
const notes = find('table-notes', HTMLElement);
const disabledBox = find('table-disabled', HTMLInputElement);
const [back, on] = [find('page-back', HTMLButtonElement), find('page-on', HTMLButtonElement)];

/** @type {Map<string, number>} */
let counts = new Map();
/** @type {{answer: Rows, total: number, page: number} | null} */
let last = null;
let lastQuestion = '';
let lastTable = '';

const pageOf = () => Math.min(Math.max(Math.floor(Number(view.page)) || 0, 0), 1e9);
const tableOfView = () => world.shown?.schema.tables.find(({ name }) => name === view.table);

/** @param {string} name */
function heading(name) {
  const arrow = view.sort === name ? ' ▲' : view.sort === `-${name}` ? ' ▼' : '';
  const sort = view.sort === name ? `-${name}` : view.sort === `-${name}` ? '' : name;
  return link({ sort, page: '' }, { title: 'Sort' }, name + arrow);
}

/** @param {string} name */
function filterBox(name) {
  return h('input', {
    'data-column': name,
    'aria-label': `Filter ${name}`,
    placeholder: 'filter',
    size: 1,
    title: 'Part of a text, = a whole text, 7, >7, !=7, 1..9 or null',
    value: new URLSearchParams(view.filters).get(name) ?? '',
  });
}

function showPage() {
  if (last === null) return;
  const { answer, total, page } = last;
  const first = page * PAGE_ROWS;
  const range = `${grouped(first + 1)}–${grouped(first + answer.rows.length)} of ${grouped(total)}`;
  show(rowsBox, tableOf(answer, { title: heading, below: filterBox }));
  show(find('table-range', HTMLElement), answer.rows.length > 0 ? range : 'No rows');
  back.disabled = page === 0;
  on.disabled = first + PAGE_ROWS >= total;
}

/**
 * The schema's rows are all at hand.
 * @param {Rows} schema
 * @param {number} page
 */
function pageOfSchema({ columns, rows }, page) {
  const filters = [...new URLSearchParams(view.filters)].filter(([name]) => columns.includes(name));
  const textOf = (/** @type {Cell[]} */ row, /** @type {string} */ name) =>
    plain(row[columns.indexOf(name)] ?? null);
  const kept = rows.filter((row) =>
    filters.every(([name, text]) =>
      textOf(row, name).toLowerCase().includes(text.trim().toLowerCase()),
    ),
  );
  const [by, sign] = view.sort.startsWith('-') ? [view.sort.slice(1), -1] : [view.sort, 1];
  const order = new Intl.Collator('en', { numeric: true });
  kept.sort((a, b) => sign * order.compare(textOf(a, by), textOf(b, by)));
  const shown = kept
    .slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS)
    .map((row) => row.map((cell) => cell ?? 't'));
  return { answer: { columns, rows: shown }, total: kept.length, page };
}

/**
 * @param {Table} table
 * @param {number} page
 * @param {string} at
 * @param {AbortSignal} signal
 */
async function pageOfEntities(table, page, at, signal) {
  const filters = new URLSearchParams(view.filters);
  const { rows, count } = statementsOf(table, {
    sort: view.sort,
    filters,
    withDisabled: view.disabled !== '',
  });
  const paged = `${rows} LIMIT ${PAGE_ROWS} OFFSET ${page * PAGE_ROWS}`;
  show(find('table-sql', HTMLElement), link({ tab: 'sql', sql: paged }, {}, 'Open as SQL'));
  const answer = await ask('sql', { q: paged, at }, signal);
  const total =
    count === null
      ? (counts.get(table.name) ?? 0)
      : Number(plain((await ask('sql', { q: count, at }, signal)).rows[0][0]));
  return { answer, total, page };
}

/** @param {Schema} schema */
function showList({ tables }) {
  const entry = (/** @type {string} */ name, label = name) =>
    link(
      { table: name, sort: '', filters: '', page: '' },
      { 'aria-current': name === view.table && 'page', title: label },
      h('span', {}, label),
      counts.has(name) && h('span.muted.end', {}, grouped(counts.get(name) ?? 0)),
    );
  const group = (/** @type {string} */ title, /** @type {boolean} */ isArchetype) => {
    const members = tables.filter((table) => table.isArchetype === isArchetype);
    return [members.length > 0 && h('h3', {}, title), ...members.map(({ name }) => entry(name))];
  };
  show(
    find('table-list', HTMLElement),
    entry('', 'Schema'),
    group('Archetypes', true),
    group('Components', false),
  );
}

const loader = new Loader({
  async load(signal) {
    if (world.shown === null) return;
    const { at, schema } = world.shown;
    const [table, page] = [tableOfView(), pageOf()];
    counts = new Map((await ask('counts', { at, disabled: view.disabled !== '' }, signal)).counts);
    showList(schema);
    if (view.table !== '' && table === undefined)
      throw new Error(`The schema has no ${view.table} at this moment.`);
    last = table ? await pageOfEntities(table, page, at, signal) : pageOfSchema(schema, page);
    const cut =
      last.answer.isCut &&
      errorNotice('These rows are too long for one page. Pick some of their columns in SQL.');
    show(notes, cut, remarksOf(last.answer));
    showPage();
    rowsBox.classList.remove('is-waiting');
    if (page > 0 && page * PAGE_ROWS >= last.total)
      adjust({ page: String(Math.max(Math.ceil(last.total / PAGE_ROWS) - 1, 0)) });
  },
  fail(message) {
    show(notes, errorNotice(message));
    startEmpty();
    rowsBox.classList.remove('is-waiting');
  },
  rest: (took) => Math.max(500, 5 * took),
  cancels: true,
});

/** The headings and the filters stay, so that a filter can be mended. */
function startEmpty() {
  const table = tableOfView();
  const columns = table ? columnsOf(table, view.disabled !== '').map(({ name }) => name) : [];
  last = { answer: { columns, rows: [] }, total: 0, page: 0 };
  showPage();
}

/** @param {import('./world.js').Shown | null} shown Null while the screen is hidden. */
export function updateTables(shown) {
  const question = shown && [
    view.table,
    view.sort,
    view.filters,
    view.page,
    view.disabled,
    shown.at,
    shown.state.schema,
  ];
  const seen = JSON.stringify([question, view.id]);
  if (shown !== null && seen !== lastQuestion) {
    if (view.table !== lastTable) {
      startEmpty();
      show(notes);
      show(find('table-range', HTMLElement), 'Reading…');
    } else if (lastQuestion.startsWith(`[${JSON.stringify(question)}`)) {
      showPage();
    } else {
      rowsBox.classList.add('is-waiting');
      rowsBox.scrollTop = 0;
    }
    lastTable = view.table;
    showList(shown.schema);
    show(find('table-name', HTMLElement), view.table || 'Schema');
    find('table-disabled-row', HTMLElement).hidden = find('table-sql', HTMLElement).hidden =
      view.table === '';
    disabledBox.checked = view.disabled !== '';
  }
  lastQuestion = seen;
  loader.want(question, shown?.version ?? '');
}

rowsBox.addEventListener('input', ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  const filters = new URLSearchParams(view.filters);
  const column = target.dataset.column ?? '';
  if (target.value === '') filters.delete(column);
  else filters.set(column, target.value);
  adjust({ filters: String(filters), page: '' });
});
back.addEventListener('click', () => go({ page: String(pageOf() - 1) }));
on.addEventListener('click', () => go({ page: String(pageOf() + 1) }));
disabledBox.addEventListener('change', () =>
  go({ disabled: disabledBox.checked ? '1' : '', page: '' }),
);
