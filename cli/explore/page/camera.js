// Which part of the world the map shows. The world's second axis goes up, and the screen's down.

/** @typedef {{x: number, y: number, zoom: number, width: number, height: number}} Camera */
/** @typedef {{min: number[], max: number[]}} Rectangle */

/** Beyond this, and so close that a pixel is lost in a double's last digits, nothing can be drawn. */
const FARTHEST = 1e30;

/**
 * @param {Camera} camera
 * @returns {Camera}
 */
export function limited(camera) {
  const within = (/** @type {number} */ value) => Math.min(Math.max(value, -FARTHEST), FARTHEST);
  const [x, y] = [within(camera.x), within(camera.y)];
  const closest = 1e12 / Math.max(Math.abs(x), Math.abs(y), 1e-3);
  return { ...camera, x, y, zoom: Math.min(Math.max(camera.zoom, 1 / FARTHEST), closest) };
}

/**
 * @param {Camera} camera
 * @param {number} x
 * @param {number} y
 */
export function toScreen({ x: middleX, y: middleY, zoom, width, height }, x, y) {
  return [width / 2 + (x - middleX) * zoom, height / 2 - (y - middleY) * zoom];
}

/**
 * @param {Camera} camera
 * @param {number} left
 * @param {number} top
 */
export function toWorld({ x, y, zoom, width, height }, left, top) {
  return [x + (left - width / 2) / zoom, y - (top - height / 2) / zoom];
}

/**
 * The point of the world that is at `left`, `top` stays there.
 * @param {Camera} camera
 * @param {number} factor
 */
export function zoomed(camera, factor, left = camera.width / 2, top = camera.height / 2) {
  const [x, y] = toWorld(camera, left, top);
  const shrink = camera.zoom / limited({ ...camera, zoom: camera.zoom * factor }).zoom;
  return {
    ...camera,
    x: x + (camera.x - x) * shrink,
    y: y + (camera.y - y) * shrink,
    zoom: camera.zoom / shrink,
  };
}

/**
 * @param {Camera} camera
 * @param {number} right How far the picture moves, in pixels.
 * @param {number} down
 */
export function panned(camera, right, down) {
  return { ...camera, x: camera.x - right / camera.zoom, y: camera.y + down / camera.zoom };
}

/**
 * The bounds of some places, as seen on a plane, or null if there are none.
 * @param {Place[]} places
 * @param {string} plane
 * @returns {Rectangle | null}
 */
export function flatten(places, plane) {
  const axes = [...plane].map((letter) => 'xyz'.indexOf(letter));
  const corner = (/** @type {'min' | 'max'} */ end) =>
    axes.map((axis) => Math[end](...places.map((place) => place[end][axis])));
  return places.length > 0 ? { min: corner('min'), max: corner('max') } : null;
}

/**
 * @param {Rectangle} shown
 * @param {number} width
 * @param {number} height
 * @param {number} leastSize In the world's units, for a point or something small.
 */
export function fitted({ min, max }, width, height, leastSize) {
  const [across, up] = [0, 1].map((side) => Math.max(max[side] - min[side], leastSize));
  const zoom = 0.9 * Math.min(width / across, height / up);
  return limited({ x: min[0] / 2 + max[0] / 2, y: min[1] / 2 + max[1] / 2, zoom, width, height });
}

/**
 * For the address, with the digits that tell a tenth of a pixel.
 * @param {Camera} camera
 */
export function spelled(camera) {
  const { x, y, zoom } = limited(camera);
  const digits = Math.min(Math.max(Math.ceil(Math.log10(zoom)) + 1, 0), 20);
  const spell = (/** @type {number} */ value) => String(Number(value.toFixed(digits)));
  return { x: spell(x), y: spell(y), zoom: String(Number(zoom.toPrecision(5))) };
}
