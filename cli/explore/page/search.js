// The search box: an id, a place, or a part of any text in the world.

import { isId, plain, visible } from './cells.js';
import { find, h, show } from './dom.js';
import { planeOfView } from './layers.js';
import { ask, Loader } from './requests.js';
import { contains, quoteName, WITH_DISABLED } from './statements.js';
import { go, onMap, view } from './view.js';
import { world } from './world.js';

const MOST_HITS = 20;
const box = find('search-text', HTMLInputElement);
const list = find('search-hits', HTMLElement);

/** @typedef {{text: string, where: string, change: import('./view.js').Change}} Hit */

/** @type {Hit[]} */
let hits = [];
let chosen = 0;
let note = '';
/** Enter came before any hit did. */
let takesFirst = false;

/** @param {string} id */
const toEntity = (id) => (view.tab === 'map' ? onMap(id) : { id, follow: '' });

function render() {
  list.hidden = box.value.trim() === '' || document.activeElement !== box;
  box.ariaExpanded = String(!list.hidden);
  box.setAttribute('aria-activedescendant', hits.length > 0 ? `hit-${chosen}` : '');
  const optionOf = (/** @type {Hit} */ { text, where }, /** @type {number} */ at) =>
    h(
      'li',
      { id: `hit-${at}`, role: 'option', 'aria-selected': String(at === chosen) },
      h('span.value', {}, text),
      h('span.muted.end', {}, where),
    );
  show(list, hits.map(optionOf), note !== '' && h('li.muted', { role: 'status' }, note));
  list.children[chosen]?.scrollIntoView({ block: 'nearest' });
}

/** @param {Hit} hit */
function take(hit) {
  box.value = '';
  restart();
  go(hit.change);
  find(view.tab === 'map' ? 'map-canvas' : 'inspector', HTMLElement).focus();
}

/**
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Hit[]>}
 */
async function* findAll(text, signal) {
  if (world.shown === null) return;
  const { at, schema } = world.shown;
  const place = text.split(/\s*,\s*/);
  if (
    [2, 3].includes(place.length) &&
    place.every((each) => Number.isFinite(Number(each || NaN)))
  ) {
    const [x, y] =
      place.length === 2 ? place : [...planeOfView()].map((axis) => place['xyz'.indexOf(axis)]);
    yield [{ text, where: 'on the map', change: { tab: 'map', x, y, follow: '' } }];
  }
  if (isId(text)) {
    const { isAlive } = await ask('entity', { id: text, at }, signal);
    yield [{ text, where: isAlive ? 'entity' : 'entity, not alive', change: toEntity(text) }];
  }
  for (const table of schema.tables.filter(({ isArchetype }) => !isArchetype)) {
    for (const { name } of table.columns.filter(({ kind }) => kind === 'text')) {
      const column = quoteName(name);
      const tests = [
        contains(column, text),
        ...(table.hasDisabledColumn ? [WITH_DISABLED] : []),
      ].join(' AND ');
      // The shortest is the closest.
      const q = `SELECT entity, substr(${column}, 1, 80) FROM ${quoteName(table.name)} WHERE ${tests} ORDER BY length(${column}), entity LIMIT ${MOST_HITS}`;
      const where = name === table.name ? name : `${table.name}.${name}`;
      const { rows } = await ask('sql', { q, at }, signal);
      yield rows.map(([id, found]) => ({
        text: visible(plain(found)),
        where,
        change: toEntity(plain(id)),
      }));
    }
  }
}

const loader = new Loader({
  async load(signal) {
    hits = [];
    for await (const found of findAll(box.value.trim(), signal)) {
      if (signal.aborted) return;
      hits = [...hits, ...found];
      if (takesFirst && hits.length > 0) return take(hits[0]);
      if (hits.length >= MOST_HITS) break;
      render();
    }
    note =
      hits.length === 0
        ? 'Nothing was found'
        : hits.length >= MOST_HITS
          ? 'There may be more: type on'
          : '';
    render();
  },
  fail(message) {
    note = message;
    render();
  },
  rest: () => 0,
  cancels: true,
});

let searches = 0;

function restart() {
  [hits, chosen, note, takesFirst] = [[], 0, 'Searching…', false];
  loader.want(box.value.trim() === '' ? null : ++searches, '');
  render();
}

box.addEventListener('input', restart);
box.addEventListener('focus', restart);
box.addEventListener('blur', render);
box.addEventListener('keydown', (event) => {
  if (event.key === 'Enter') {
    if (hits.length > 0) take(hits[chosen]);
    else takesFirst = true;
  } else if ((event.key === 'ArrowDown' || event.key === 'ArrowUp') && hits.length > 0) {
    chosen = (chosen + (event.key === 'ArrowDown' ? 1 : hits.length - 1)) % hits.length;
    render();
  } else if (event.key === 'Escape') {
    box.value = '';
    restart();
    box.blur();
  } else {
    return;
  }
  event.preventDefault();
});
// Before the box loses the focus.
list.addEventListener('mousedown', (event) => {
  event.preventDefault();
  const at = [...list.children].findIndex((option) =>
    option.contains(/** @type {Node} */ (event.target)),
  );
  if (hits[at] !== undefined) take(hits[at]);
});
