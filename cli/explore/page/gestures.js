// Turns the pointer, the wheel and the keys on the map into moves of the camera, and picks.

import { panned, zoomed } from './camera.js';
import { find } from './dom.js';

/** @typedef {import('./camera.js').Camera} Camera */

const CLICK_PIXELS = 4;
const KEY_PIXELS = 80;

/**
 * @param {HTMLElement} canvas
 * @param {object} map
 * @param {(move: (camera: Camera) => Camera) => void} map.pan This ends following.
 * @param {(move: (camera: Camera) => Camera) => void} map.zoom
 * @param {(left: number, top: number) => void} map.pick
 * @param {(left: number, top: number) => void} map.hover
 * @param {() => void} map.fit
 */
export function listenToGestures(canvas, { pan, zoom, pick, hover, fit }) {
  /** @type {Map<number, {left: number, top: number}>} The pointers that are down. */
  const down = new Map();
  let hasMoved = false;

  canvas.addEventListener('pointerdown', ({ button, pointerId, offsetX, offsetY }) => {
    if (button !== 0) return;
    hasMoved = down.size > 0;
    down.set(pointerId, { left: offsetX, top: offsetY });
    canvas.setPointerCapture(pointerId);
  });
  canvas.addEventListener('pointermove', ({ pointerId, offsetX: left, offsetY: top }) => {
    const last = down.get(pointerId);
    if (last === undefined) return hover(left, top);
    hasMoved ||= Math.hypot(left - last.left, top - last.top) > CLICK_PIXELS;
    if (!hasMoved) return;
    const other = [...down.values()].find((each) => each !== last);
    down.set(pointerId, { left, top });
    if (other === undefined)
      return pan((camera) => panned(camera, left - last.left, top - last.top));
    const spread =
      Math.hypot(left - other.left, top - other.top) /
      Math.hypot(last.left - other.left, last.top - other.top);
    if (spread > 0 && spread < Infinity)
      zoom((camera) => zoomed(camera, spread, other.left, other.top));
  });
  canvas.addEventListener('pointerup', ({ pointerId, offsetX, offsetY }) => {
    if (down.delete(pointerId) && !hasMoved) pick(offsetX, offsetY);
  });
  canvas.addEventListener('pointercancel', ({ pointerId }) => down.delete(pointerId));
  canvas.addEventListener(
    'wheel',
    (event) => {
      event.preventDefault();
      // A pinch on a touchpad comes as small turns with Ctrl.
      const pixels =
        event.deltaY *
        (event.deltaMode !== WheelEvent.DOM_DELTA_PIXEL ? 30 : event.ctrlKey ? 4 : 1);
      zoom((camera) =>
        zoomed(camera, 2 ** Math.min(Math.max(-pixels / 240, -2), 2), event.offsetX, event.offsetY),
      );
    },
    { passive: false },
  );

  const zoomBy = (/** @type {number} */ factor) => () => zoom((camera) => zoomed(camera, factor));
  canvas.addEventListener('keydown', (event) => {
    const step = event.shiftKey ? KEY_PIXELS / 10 : KEY_PIXELS;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => pan((camera) => panned(camera, step, 0)),
      ArrowRight: () => pan((camera) => panned(camera, -step, 0)),
      ArrowUp: () => pan((camera) => panned(camera, 0, step)),
      ArrowDown: () => pan((camera) => panned(camera, 0, -step)),
      '+': zoomBy(2),
      '=': zoomBy(2),
      '-': zoomBy(0.5),
      0: fit,
      Enter: () => pick(canvas.clientWidth / 2, canvas.clientHeight / 2),
    };
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key))
      return;
    event.preventDefault();
    actions[event.key]();
  });
  find('zoom-in', HTMLElement).addEventListener('click', zoomBy(2));
  find('zoom-out', HTMLElement).addEventListener('click', zoomBy(0.5));
  find('zoom-fit', HTMLElement).addEventListener('click', fit);
}
