// The map's panel: its layers, its plane and its colours.

import { Colouring, inkOfLayer, swatchOf } from './colours.js';
import { find, h, show } from './dom.js';
import { grouped } from './format.js';
import { go, view } from './view.js';

const list = find('layer-list', HTMLElement);
const planeBox = find('plane', HTMLSelectElement);
const colourBox = find('colour', HTMLSelectElement);
const disabledBox = find('map-disabled', HTMLInputElement);

/** @type {Colouring | null} */
let colouring = null;
/** @type {Schema | null} */
let listed = null;

export function planeOfView() {
  return ['xz', 'yz'].includes(view.plane) ? view.plane : 'xy';
}

/**
 * From the bottom up: what is static lies under what moves, and bare poses are on top.
 * @param {Schema} schema
 */
export function layersOf({ layers }) {
  const height = (/** @type {Layer} */ { isStatic, shape }) =>
    isStatic ? 0 : shape === 'pose' ? 2 : 1;
  return [...layers].sort((a, b) => height(a) - height(b));
}

/** @param {Layer} layer */
const isOnPlane = ({ dimensions }) => dimensions === 3 || planeOfView() === 'xy';

/**
 * Poses would only double the shapes that they carry, and a transient layer has only defaults.
 * @param {Layer} layer
 * @param {Schema} schema
 */
function isShown(layer, { layers }) {
  const switched = view.layers.split(',');
  const byDefault =
    layer.shape === 'pose'
      ? layers.every(({ shape, isTransient }) => shape === 'pose' || isTransient)
      : !layer.isTransient;
  return (
    isOnPlane(layer) &&
    !switched.includes(`-${layer.name}`) &&
    (byDefault || switched.includes(layer.name))
  );
}

/** @param {Schema} schema */
export function shownLayers(schema) {
  return layersOf(schema)
    .filter((layer) => isShown(layer, schema))
    .map(({ name }) => name);
}

/**
 * A field that the schema no longer has colours nothing.
 * @param {Schema} schema
 */
export function colouringOf({ colourFields }) {
  const field = colourFields.find(({ name }) => name === view.colour);
  if (field !== colouring?.field) colouring = field ? new Colouring(field) : null;
  return colouring;
}

/**
 * @param {Schema} schema
 * @param {import('./frame.js').Frame | null} frame
 */
export function showPanel(schema, frame) {
  const layers = layersOf(schema);
  const rowOf = (/** @type {Layer} */ layer) => {
    const seen = frame?.answer.layers.find(({ name }) => name === layer.name);
    const note = !isOnPlane(layer)
      ? '2D'
      : layer.isTransient
        ? 'not stored'
        : seen
          ? grouped(seen.count)
          : '';
    const box = h('input', {
      type: 'checkbox',
      value: layer.name,
      checked: isShown(layer, schema),
      disabled: !isOnPlane(layer),
    });
    const swatch = !frame?.colouring && swatchOf(inkOfLayer(layers, layer.name));
    return h(
      'li',
      { 'data-layer': layer.name },
      h(
        'label.row',
        { title: layer.name },
        box,
        swatch,
        h('span.name', {}, layer.name),
        h('span.muted.end', { title: 'In view' }, note),
      ),
    );
  };
  show(list, layers.map(rowOf));
  if (listed !== schema) {
    listed = schema;
    const isBuiltIn = (/** @type {ColourField} */ { name }) =>
      Number(/^(LocalTransform|LocalToWorld|Parent)\.[a-z]/.test(name));
    const fields = [...schema.colourFields].sort((a, b) => isBuiltIn(a) - isBuiltIn(b));
    show(
      colourBox,
      h('option', { value: '' }, 'by layer'),
      fields.map(({ name }) => h('option', { value: name }, name)),
    );
  }
  // Setting a list's value would disturb it while it is open.
  const colour = colouringOf(schema)?.field.name ?? '';
  if (colourBox.value !== colour) colourBox.value = colour;
  if (planeBox.value !== planeOfView()) planeBox.value = planeOfView();
  disabledBox.checked = view.disabled !== '';
  find('plane-row', HTMLElement).hidden =
    planeOfView() === 'xy' &&
    !layers.some((layer) => layer.dimensions === 3 && isShown(layer, schema));
  show(find('legend', HTMLElement), frame?.colouring?.legendOf(frame.answer));
}

list.addEventListener('change', ({ target }) => {
  if (!(target instanceof HTMLInputElement)) return;
  const others = view.layers
    .split(',')
    .filter((each) => each !== '' && each.replace(/^-/, '') !== target.value);
  go({ layers: [...others, (target.checked ? '' : '-') + target.value].join() });
});
planeBox.addEventListener('change', () => go({ plane: planeBox.value, x: '', y: '', zoom: '' }));
colourBox.addEventListener('change', () => go({ colour: colourBox.value }));
disabledBox.addEventListener('change', () => go({ disabled: disabledBox.checked ? '1' : '' }));
