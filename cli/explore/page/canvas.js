// Paints the map: a grid, the last frame wherever the camera now has it, and the marks on top.

import { flatten, toScreen, toWorld } from './camera.js';
import { themeColour } from './colours.js';
import { find } from './dom.js';
import { roundUp } from './format.js';
import { drawFrame } from './frame.js';

/** @typedef {import('./camera.js').Camera} Camera */
/** @typedef {import('./frame.js').Frame} Frame */

export const canvas = find('map-canvas', HTMLCanvasElement);

/** A frame is drawn once, here, so that the map moves at once and its new data can follow. */
const picture = document.createElement('canvas');
/** @type {{frame: Frame | null, theme: string}} */
let drawn = { frame: null, theme: '' };

/**
 * Gives a cleared context, in the page's pixels.
 * @param {HTMLCanvasElement} target
 * @param {Camera} camera
 */
function contextOf(target, { width, height }) {
  const [across, down] = [width, height].map((pixels) => Math.round(pixels * devicePixelRatio));
  if (target.width !== across || target.height !== down)
    Object.assign(target, { width: across, height: down });
  const context = target.getContext('2d');
  if (context === null) throw new Error('this browser cannot draw the map');
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/**
 * The round numbers in view along each axis, with where they are on the screen.
 * @param {Camera} camera
 */
function gridOf(camera) {
  const step = roundUp(110 / camera.zoom);
  const [low, high] = [toWorld(camera, 0, camera.height), toWorld(camera, camera.width, 0)];
  return [0, 1].map((side) => {
    const first = Math.ceil(low[side] / step);
    return Array.from({ length: Math.floor(high[side] / step) - first + 1 }, (_, at) => {
      const value = (first + at) * step;
      return {
        label: String(Number(value.toPrecision(13))),
        pixel: Math.round(toScreen(camera, value, value)[side]),
      };
    });
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 * @param {ReturnType<typeof gridOf>} grid
 * @param {string} plane
 */
function drawLabels(context, { width, height }, [across, up], plane) {
  const label = (/** @type {string} */ text, /** @type {number} */ x, /** @type {number} */ y) => {
    context.strokeText(text, x, y);
    context.fillText(text, x, y);
  };
  Object.assign(context, {
    font: '11px sans-serif',
    lineWidth: 4,
    lineJoin: 'round',
    fillStyle: themeColour('muted'),
    strokeStyle: themeColour('page'),
  });
  context.textAlign = 'center';
  for (const each of across) label(`${plane[0]} ${each.label}`, each.pixel, height - 7);
  context.textAlign = 'right';
  for (const each of up)
    if (each.pixel < height - 24) label(`${plane[1]} ${each.label}`, width - 6, each.pixel + 4);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Camera} camera
 * @param {Frame} frame
 */
function drawChosen(context, camera, { answer, plane, layers }) {
  const isSeen = (/** @type {Place} */ { layer }) =>
    plane === 'xy' || layers.some(({ name, dimensions }) => name === layer && dimensions === 3);
  const place = flatten(answer.places.filter(isSeen).slice(-1), plane);
  if (place === null) return;
  const [left, top] = toScreen(camera, place.min[0], place.max[1]);
  const [right, bottom] = toScreen(camera, place.max[0], place.min[1]);
  context.beginPath();
  context.roundRect(left - 8, top - 8, right - left + 16, bottom - top + 16, 6);
  Object.assign(context, { lineWidth: 5, strokeStyle: themeColour('page') }).stroke();
  Object.assign(context, { lineWidth: 2, strokeStyle: themeColour('text') }).stroke();
}

/**
 * @param {Camera} camera
 * @param {Frame | null} frame
 */
export function paint(camera, frame) {
  const context = contextOf(canvas, camera);
  if (frame === null) return;
  const theme = themeColour('page');
  if (drawn.frame !== frame || drawn.theme !== theme)
    drawFrame(contextOf(picture, frame.camera), frame);
  drawn = { frame, theme };

  const grid = gridOf(camera);
  context.fillStyle = themeColour('grid');
  for (const { pixel } of grid[0]) context.fillRect(pixel, 0, 1, camera.height);
  for (const { pixel } of grid[1]) context.fillRect(0, pixel, camera.width, 1);
  const [x, y] = toWorld(frame.camera, 0, 0);
  const scale = camera.zoom / frame.camera.zoom;
  // On whole pixels, the picture stays sharp and is only copied.
  const [left, top] = toScreen(camera, x, y).map(
    (pixel) => Math.round(pixel * devicePixelRatio) / devicePixelRatio,
  );
  context.drawImage(picture, left, top, frame.camera.width * scale, frame.camera.height * scale);
  drawChosen(context, camera, frame);
  drawLabels(context, camera, grid, frame.plane);
  if (canvas.matches(':focus-visible')) {
    context.fillRect(camera.width / 2 - 7, camera.height / 2 - 0.5, 14, 1);
    context.fillRect(camera.width / 2 - 0.5, camera.height / 2 - 7, 1, 14);
  }
}
