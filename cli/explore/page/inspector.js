// The chosen entity: its values and its links.

import { cellOf, entityLink, visible } from './cells.js';
import { errorNotice, find, h, show } from './dom.js';
import { grouped } from './format.js';
import { ask, Loader } from './requests.js';
import { link, onMap, view } from './view.js';
import { world } from './world.js';

const box = find('entity', HTMLElement);
const BUILT_IN = ['LocalTransform', 'LocalToWorld'];

/** @param {import('./dom.js').Child} title */
function titleOf(title) {
  const close = { class: 'close end', 'aria-label': 'Close the inspector', title: 'Close (Esc)' };
  return h('h2', {}, h('bdi', {}, title), link({ id: '', follow: '' }, close, '×'));
}

/** @param {Entity} entity */
function topOf({ id, label, archetype, isAlive, disabled, places = [] }) {
  const isFollowed = view.follow !== '';
  const follow = isFollowed
    ? { follow: '' }
    : { ...(view.tab === 'map' ? {} : onMap(id)), follow: '1' };
  return h(
    'div.top',
    {},
    titleOf(visible(label) || archetype || 'Entity'),
    h(
      'p.line',
      {},
      h('span.value', { id: 'entity-id' }, id),
      label !== '' && archetype && h('span.chip', {}, archetype),
      disabled &&
        h('span.chip', {}, disabled === 'itself' ? 'disabled' : 'disabled by an ancestor'),
    ),
    h(
      'p.line',
      {},
      places.length > 0
        ? [
            link(onMap(id), { class: 'button' }, 'Show on the map'),
            link(
              follow,
              { class: isFollowed ? 'button on' : 'button', title: 'Keep it in the middle (F)' },
              isFollowed ? 'Following' : 'Follow',
            ),
          ]
        : h(
            'span.muted',
            {},
            isAlive ? 'It has no place on the map.' : 'It is not alive at this moment.',
          ),
    ),
  );
}

/** @param {Component} component */
function componentOf({ name, storage, isList, fields }) {
  const pairs = fields.map((field) => [
    h('dt', {}, field.name),
    h('dd.long', { 'data-key': field.key }, cellOf(field.value)),
  ]);
  const kind =
    fields.length === 0 ? 'tag' : storage === 'transient' ? 'not stored: defaults' : storage;
  return h(
    'section',
    { 'aria-label': name },
    h('h3', {}, name, h('span.chip.end', {}, kind)),
    isList ? h('div.long', { 'data-key': name }, cellOf(fields[0].value)) : h('dl', {}, pairs),
  );
}

/**
 * @param {string} title
 * @param {Links | undefined} found
 */
function linksOf(title, found) {
  if (found === undefined || found.count === 0) return null;
  const { count, links } = found;
  const lineOf = (/** @type {Links['links'][number]} */ { id, isAlive, label, archetype, field }) =>
    h(
      'li.line',
      {},
      entityLink(id),
      h('bdi', {}, isAlive ? visible(label) || archetype : 'not alive'),
      field && h('span.muted.end', {}, field),
    );
  const tally = links.length < count ? `${links.length} of ${grouped(count)}` : grouped(count);
  return h(
    'section',
    { 'aria-label': title },
    h('h3', {}, title, count > 1 && h('span.chip', {}, tally)),
    h('ul.long', {}, links.map(lineOf)),
  );
}

/** @param {Entity} entity */
function render(entity) {
  const components = (entity.components ?? []).filter(({ name }) => name !== 'Parent');
  show(
    box,
    topOf(entity),
    components.filter(({ name }) => !BUILT_IN.includes(name)).map(componentOf),
    components.filter(({ name }) => BUILT_IN.includes(name)).map(componentOf),
    linksOf('Parent', entity.parent),
    linksOf('Children', entity.children),
    linksOf('Refers to', entity.references),
    linksOf('Referred to by', entity.referrers),
  );
}

export const inspectorLoader = new Loader({
  async load() {
    const entity = await ask('entity', { id: view.id, at: world.shown?.at });
    render(entity);
  },
  fail: (message) => show(box, h('div.top', {}, titleOf('Entity')), errorNotice(message)),
  rest: (took) => Math.max(100, 3 * took),
});

/** @param {import('./world.js').Shown | null} shown Null while no entity is chosen. */
export function updateInspector(shown) {
  inspectorLoader.want(shown && [view.id, view.follow, view.tab, shown.at], shown?.version ?? '');
}
