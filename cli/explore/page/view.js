// What the page shows. All of it is in the address, after the #, so it can be reloaded or passed on.

import { h } from './dom.js';

const DEFAULTS = {
  tab: 'map',
  /** The moment, in microseconds since 1970, or '' for the present. */
  at: '',
  id: '',
  follow: '',
  inPlace: '',
  disabled: '',
  x: '',
  y: '',
  /** Pixels to the world's unit. */
  zoom: '',
  plane: '',
  /** Names, each with a minus if it is hidden, of the layers that the user has switched. */
  layers: '',
  colour: '',
  table: '',
  /** A column, with a minus for descending. */
  sort: '',
  /** As a query string, by column. */
  filters: '',
  page: '',
  sql: '',
  span: '',
};

/** @typedef {Partial<typeof DEFAULTS>} Change */

export const view = { ...DEFAULTS };
const KEYS = /** @type {(keyof typeof DEFAULTS)[]} */ (Object.keys(DEFAULTS));

/** @type {() => void} */
let listener = () => {};
let timer = 0;

/** @param {Change} change */
function addressWith(change) {
  const next = { ...view, ...change };
  const changed = KEYS.filter((key) => next[key] !== DEFAULTS[key]);
  return `#${new URLSearchParams(changed.map((key) => [key, next[key]]))}`;
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key of KEYS) view[key] = given.get(key) ?? DEFAULTS[key];
}

function writeAddress() {
  clearTimeout(timer);
  timer = 0;
  history.replaceState(null, '', addressWith({}));
}

/**
 * A change that comes many times a second. Browsers limit how often the address may follow.
 * @param {Change} change
 */
export function adjust(change) {
  Object.assign(view, change);
  timer ||= setTimeout(writeAddress, 350);
  listener();
}

/**
 * A change that the Back button undoes.
 * @param {Change} change
 */
export function go(change) {
  writeAddress();
  Object.assign(view, change);
  if (addressWith({}) !== (location.hash || '#')) history.pushState(null, '', addressWith({}));
  listener();
}

/**
 * @param {Change} change
 * @param {import('./dom.js').Attributes} attributes
 * @param {...import('./dom.js').Child} children
 */
export function link(change, attributes, ...children) {
  return h('a', { href: '#', 'data-go': JSON.stringify(change), ...attributes }, ...children);
}

/**
 * With no place of its own, the map goes to the chosen entity.
 * @param {string} id
 * @returns {Change}
 */
export function onMap(id) {
  return { tab: 'map', id, x: '', y: '', zoom: '', follow: '' };
}

/** @param {Event} event */
function linkOf(event) {
  const found = event.target instanceof Element ? event.target.closest('a[data-go]') : null;
  return found instanceof HTMLAnchorElement ? found : null;
}

/** @param {() => void} onChange */
export function watchView(onChange) {
  listener = onChange;
  readAddress();
  addEventListener('popstate', () => {
    readAddress();
    listener();
  });
  // A link's address depends on all the rest of the view, so it is made only when it may be used.
  for (const kind of ['pointerover', 'pointerdown', 'focusin', 'click']) {
    addEventListener(kind, (event) => {
      const anchor = linkOf(event);
      if (anchor === null) return;
      const change = JSON.parse(anchor.dataset.go ?? '');
      anchor.href = addressWith(change);
      const { ctrlKey, metaKey, shiftKey } = /** @type {MouseEvent} */ (event);
      if (kind === 'click' && !ctrlKey && !metaKey && !shiftKey) {
        event.preventDefault();
        go(change);
      }
    });
  }
}
