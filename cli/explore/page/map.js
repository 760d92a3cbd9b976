// The Map screen: where its camera is, and asking for what that sees.

import { fitted, flatten, limited, spelled, toWorld } from './camera.js';
import { canvas, paint } from './canvas.js';
import { isId } from './cells.js';
import { emptyNotice, find, h, show } from './dom.js';
import { askFrame, entityAt, pickingCamera } from './frame.js';
import { listenToGestures } from './gestures.js';
import { colouringOf, layersOf, planeOfView, shownLayers, showPanel } from './layers.js';
import { ask, Loader, messageOf } from './requests.js';
import { adjust, go, link, view } from './view.js';
import { world } from './world.js';

/** @typedef {import('./camera.js').Camera} Camera */
/** @typedef {import('./world.js').Shown} Shown */

const note = find('map-note', HTMLElement);
const emptyBox = find('map-empty', HTMLElement);

/** @type {import('./frame.js').Frame | null} */
let frame = null;
let size = { width: 0, height: 0 };
let isPaintDue = false;

/** Null while the view has no place. */
function cameraOfView() {
  const [x, y, zoom] = [view.x, view.y, view.zoom].map(parseFloat);
  return Number.isFinite(x + y) && zoom > 0 ? limited({ x, y, zoom, ...size }) : null;
}

function repaint() {
  if (isPaintDue) return;
  isPaintDue = true;
  requestAnimationFrame(() => {
    isPaintDue = false;
    const camera = cameraOfView() ?? frame?.camera;
    if (camera === undefined) return;
    paint(camera, frame);
    // For those who drive the page: what the picture's data is of.
    if (frame !== null)
      Object.assign(canvas.dataset, { tick: frame.answer.tick, ...spelled(frame.camera) });
  });
}

/**
 * @param {string} text
 * @param {boolean} isError
 */
function showNote(text, isError) {
  show(note, text);
  note.hidden = text === '';
  note.classList.toggle('error', isError);
}

/** @param {Shown | null} empty A world that has nothing to draw, or null. */
function showEmpty(empty) {
  emptyBox.hidden = empty === null;
  find('layers', HTMLElement).hidden =
    find('map-buttons', HTMLElement).hidden =
    canvas.inert =
      empty !== null;
  if (empty === null) return;
  const tables = link({ tab: 'tables' }, {}, 'Tables');
  const withDisabled = view.disabled === '' && [
    ' Or ',
    link({ disabled: '1' }, {}, 'take in disabled entities'),
    '.',
  ];
  show(
    emptyBox,
    empty.state.entities === 0
      ? emptyNotice(
          'This database is empty',
          'Entities appear here as they are spawned. Its schema is in ',
          tables,
          '.',
        )
      : emptyNotice(
          'Nothing here has a place',
          'The map draws entities that have a spatial field or a ',
          h('code', {}, 'LocalTransform'),
          '. See the others in ',
          tables,
          '.',
          withDisabled,
        ),
  );
}

/**
 * Points the camera at the chosen entity, or else at everything. Gives whether there is anything.
 * @param {Shown} shown
 * @param {string} id
 */
async function aim({ at, schema, state }, id) {
  // The map may be hidden by the time of the answers.
  const { width, height } = size;
  const extent = await ask('extent', { at, disabled: view.disabled !== '' });
  const chosen = isId(id) ? await ask('entity', { id, at }) : null;
  if (extent.places.length === 0 && !chosen?.places?.length) return false;
  view.plane ||= extent.plane;
  const [plane, visible] = [planeOfView(), shownLayers(schema)];
  const boundsOf = (/** @type {Place[]} */ places) => {
    const seen = places.filter(({ layer }) => visible.includes(layer));
    return flatten(seen.length > 0 ? seen : places, plane);
  };
  const target = boundsOf(chosen?.places ?? []);
  const all = boundsOf(extent.places) ?? target ?? { min: [0, 0], max: [0, 0] };
  const sideOf = (/** @type {typeof all} */ { min, max }) =>
    Math.max(max[0] - min[0], max[1] - min[1]);
  const side = sideOf(all) || 20;
  // Close enough to see it, with a few hundred others about it if they were spread evenly.
  const near =
    target && Math.max(3 * sideOf(target), side * Math.min(Math.sqrt(200 / state.entities), 1));
  const camera = spelled(fitted(target ?? all, width, height, near ?? side / 1000));
  const isLost = chosen !== null && target === null && frame !== null;
  const typed = Number.isFinite(parseFloat(view.x) + parseFloat(view.y))
    ? { x: view.x, y: view.y }
    : {};
  adjust({
    ...(isLost && frame ? spelled(frame.camera) : camera),
    ...typed,
    ...(chosen?.disabled && target ? { disabled: '1' } : {}),
  });
  return true;
}

/**
 * @param {Shown} shown
 * @param {Camera} camera
 * @param {import('./requests.js').Parameters} more
 * @param {AbortSignal} [signal]
 */
function askFor({ at, schema }, camera, more, signal) {
  const style = { plane: planeOfView(), layers: layersOf(schema), colouring: colouringOf(schema) };
  const shared = { at, layers: shownLayers(schema).join(), disabled: view.disabled !== '' };
  return askFrame(camera, style, { ...shared, ...more }, signal);
}

/**
 * With a spatial field, a view that shows nothing has only to be moved.
 * @param {Shown} shown
 * @param {import('./frame.js').Frame} seen
 */
async function hasAnyPlace({ at, schema, state }, { answer }) {
  if (state.entities === 0) return false;
  if (answer.layers.some(({ count }) => count > 0)) return true;
  if (schema.layers.some(({ shape }) => shape !== 'pose')) return true;
  return (await ask('extent', { at, disabled: view.disabled !== '' })).places.length > 0;
}

/** The user asked to see everything, and not the chosen entity. */
let wantsAll = false;

export const mapLoader = new Loader({
  async load(signal) {
    const { shown } = world;
    const camera = cameraOfView();
    if (shown === null) return;
    if (camera === null) {
      showEmpty((await aim(shown, wantsAll ? '' : view.id)) ? null : shown);
      wantsAll = false;
      return;
    }
    const id = isId(view.id) && view.id;
    const follow = view.follow !== '';
    frame = await askFor(shown, camera, { id, follow }, signal);
    if (follow && view.follow !== '' && view.x !== '')
      adjust({ ...spelled({ ...frame.camera, zoom: Number(view.zoom) }), zoom: view.zoom });
    showEmpty((await hasAnyPlace(shown, frame)) ? null : shown);
    showNote(
      frame.answer.layers.some(({ isDense }) => isDense)
        ? 'Crowded layers show density. Zoom in for shapes.'
        : '',
      false,
    );
    showPanel(shown.schema, frame);
    repaint();
  },
  fail: (message) => showNote(message, true),
  rest: (took) => 3 * took,
});

let lastLook = '';

/** @param {Shown | null} shown Null while the screen is hidden. */
export function updateMap(shown) {
  const camera = size.width > 0 && size.height > 0 ? shown && cameraOfView() : undefined;
  const awaitsMoment = camera === null && shown?.at !== view.at;
  if (shown === null || camera === undefined || awaitsMoment) return mapLoader.want(null, '');
  const style = [
    shown.at,
    shown.state.schema,
    view.plane,
    view.layers,
    view.colour,
    view.disabled,
    view.id,
  ];
  // While it follows, the explorer says where the middle is.
  mapLoader.want(
    [style, camera && (view.follow === '' ? camera : [camera.zoom, size])],
    shown.version,
  );
  const look = JSON.stringify([style, camera, document.documentElement.dataset.theme]);
  if (look !== lastLook) repaint();
  lastLook = look;
}

/**
 * @param {number} left
 * @param {number} top
 */
async function pick(left, top) {
  const camera = cameraOfView();
  if (camera === null || frame === null || world.shown === null) return;
  const point = toWorld(camera, left, top);
  let [close, zoom] = [frame, camera.zoom];
  try {
    // A density has no ids, so ask for ever less around the point until it is few enough.
    for (let tries = 0; tries < 4 && close.answer.layers.some(({ isDense }) => isDense); tries++) {
      zoom = camera.zoom * 8 ** tries;
      close = await askFor(world.shown, limited(pickingCamera(point, zoom)), {});
    }
    go({ id: entityAt(close, point, zoom), follow: '' });
  } catch (error) {
    showNote(messageOf(error), true);
  }
}

/**
 * @param {(camera: Camera) => Camera} move
 * @param {import('./view.js').Change} more
 */
function moveCamera(move, more) {
  const camera = cameraOfView();
  if (camera !== null) adjust({ ...spelled(move(camera)), ...more });
}

listenToGestures(canvas, {
  pan: (move) => moveCamera(move, { follow: '' }),
  zoom: (move) => moveCamera(move, view.follow === '' ? {} : { x: view.x, y: view.y }),
  pick,
  hover(left, top) {
    const camera = cameraOfView();
    canvas.classList.toggle(
      'is-over',
      camera !== null &&
        frame !== null &&
        entityAt(frame, toWorld(camera, left, top), camera.zoom) !== '',
    );
  },
  fit() {
    wantsAll = true;
    go({ x: '', y: '', zoom: '', follow: '' });
  },
});
for (const kind of ['focus', 'blur']) canvas.addEventListener(kind, repaint);
new ResizeObserver(() => {
  size = { width: canvas.clientWidth, height: canvas.clientHeight };
  updateMap(view.tab === 'map' ? world.shown : null);
}).observe(canvas);
