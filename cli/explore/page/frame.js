// One answer about the map: drawing it, and finding what is at a point of it.

import { toScreen, toWorld } from './camera.js';
import { inkOfLayer, inks, SCENERY } from './colours.js';
import { ask } from './requests.js';

/** @typedef {import('./camera.js').Camera} Camera */

/**
 * @typedef {object} Frame
 * @property {Camera} camera
 * @property {string} plane
 * @property {number[]} cells Of a density, across and down.
 * @property {Layer[]} layers All of the schema's.
 * @property {import('./colours.js').Colouring | null} colouring
 * @property {MapAnswer} answer
 */

/** Positions in an outline of cli/explore/map.c, which is read as doubles. */
const [ID, COLOUR, X, Y, EDGES, OUTLINE] = [0, 1, 2, 3, 4, 10];
const CELL_PIXELS = 2;
const MOST_CELLS = 1024;
const PICKING_PIXELS = 10;

/**
 * @param {Camera} camera
 * @param {Pick<Frame, 'plane' | 'layers' | 'colouring'>} style
 * @param {import('./requests.js').Parameters} parameters
 * @param {AbortSignal} [signal]
 * @returns {Promise<Frame>}
 */
export async function askFrame(camera, style, parameters, signal) {
  const [left, top] = toWorld(camera, 0, 0);
  const [right, bottom] = toWorld(camera, camera.width, camera.height);
  const cellPixels = Math.max(CELL_PIXELS, camera.width / MOST_CELLS, camera.height / MOST_CELLS);
  const cells = [camera.width, camera.height].map((pixels) => Math.ceil(pixels / cellPixels));
  const { field, part } = style.colouring?.field ?? {};
  const question = {
    ...parameters,
    plane: style.plane,
    left,
    right,
    bottom,
    top,
    columns: cells[0],
    rows: cells[1],
    colour: field,
    part,
  };
  const answer = await ask('map', question, signal);
  style.colouring?.take(answer);
  return {
    ...style,
    camera: { ...camera, x: answer.centre[0], y: answer.centre[1] },
    cells,
    answer,
  };
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 * @param {MapLayer} layer
 * @param {number[][]} colours
 */
function drawDensity(
  context,
  { camera, cells: [columns, rows], layers, colouring, answer },
  { name, offset },
  colours,
) {
  const count = columns * rows;
  const shades = new Uint8Array(answer.binary, offset, count);
  const values =
    colouring && new Float64Array(answer.binary, offset + Math.ceil(count / 8) * 8, count);
  const image = new ImageData(columns, rows);
  const pixels = new Int32Array(image.data.buffer);
  const words = colours.map(([red, green, blue]) => red | (green << 8) | (blue << 16));
  const own = inkOfLayer(layers, name);
  for (let at = 0; at < count; at++) {
    if (shades[at] === 0) continue;
    pixels[at] =
      words[colouring && values ? colouring.inkOf(values[at]) : own] | (shades[at] << 24);
  }
  const sheet = new OffscreenCanvas(columns, rows);
  sheet.getContext('2d')?.putImageData(image, 0, 0);
  context.drawImage(sheet, 0, 0, camera.width, camera.height);
}

/**
 * A box seen from any side is its edges laid end to end, in the order of their angles.
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 * @param {number[][]} halfEdges
 */
function traceBox(context, x, y, halfEdges) {
  const edges = halfEdges.map(([a, b]) => (b < 0 || (b === 0 && a < 0) ? [-a, -b] : [a, b]));
  edges.sort(
    (a, b) => Math.atan2(a[1], Math.abs(a[0]) && a[0]) - Math.atan2(b[1], Math.abs(b[0]) && b[0]),
  );
  for (const [across, down] of edges) [x, y] = [x - across, y - down];
  context.moveTo(x, y);
  for (const sign of [2, -2]) {
    for (const [across, down] of edges) context.lineTo((x += sign * across), (y += sign * down));
  }
}

/**
 * From an outline's centre to its bounds, across for 0 and up for 1.
 * @param {Float64Array} numbers
 * @param {number} at
 * @param {number} side
 * @param {boolean} isRound
 */
function reachOf(numbers, at, side, isRound) {
  const first = at + EDGES + side;
  return isRound
    ? numbers[at + EDGES]
    : Math.abs(numbers[first]) + Math.abs(numbers[first + 2]) + Math.abs(numbers[first + 4]);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Frame} frame
 * @param {MapLayer} layer
 * @param {number[][]} colours
 */
function drawOutlines(
  context,
  { camera, layers, colouring, answer },
  { name, offset, count },
  colours,
) {
  const numbers = new Float64Array(answer.binary, offset, count * OUTLINE);
  const isRound = layers.some((layer) => layer.name === name && layer.shape === 'sphere');
  const { zoom, width, height } = camera;
  const own = inkOfLayer(layers, name);
  const styles = colours.map((colour) => `rgb(${colour.join()})`);
  const dot = count > 2000 ? 1.25 : count > 200 ? 2 : 3;
  for (let at = 0, last = -1; at < numbers.length; at += OUTLINE) {
    const ink = colouring ? colouring.inkOf(numbers[at + COLOUR]) : own;
    if (ink !== last) context.fillStyle = context.strokeStyle = styles[(last = ink)];
    const [x, y] = toScreen(camera, numbers[at + X], numbers[at + Y]);
    const [across, up] = [
      reachOf(numbers, at, 0, isRound) * zoom,
      reachOf(numbers, at, 1, isRound) * zoom,
    ];
    const isSmall = Math.max(across, up) < 4;
    // A large one lets those under it show.
    context.globalAlpha =
      ink === SCENERY ? 0.45 : isSmall ? 0.95 : Math.min(across, up) > 12 ? 0.3 : 0.7;
    if (isSmall && (count > 2000 || (across + up > 0 && !isRound))) {
      const [halfWidth, halfHeight] = [Math.max(across, dot), Math.max(up, dot)];
      context.fillRect(x - halfWidth, y - halfHeight, 2 * halfWidth, 2 * halfHeight);
      continue;
    }
    const edge = (/** @type {number} */ which) => [
      numbers[at + EDGES + 2 * which] * zoom,
      -numbers[at + EDGES + 2 * which + 1] * zoom,
    ];
    const edges = [edge(0), edge(1), edge(2)];
    context.beginPath();
    if (isRound || isSmall) {
      context.arc(x, y, Math.max(across, dot), 0, 2 * Math.PI);
    } else if (edges.every(([a, b]) => a === 0 || b === 0)) {
      // A canvas draws nothing that is far larger than itself.
      const [left, top] = [Math.max(x - across, -2), Math.max(y - up, -2)];
      context.rect(
        left,
        top,
        Math.min(x + across, width + 2) - left,
        Math.min(y + up, height + 2) - top,
      );
    } else {
      traceBox(context, x, y, edges);
    }
    context.fill();
    if (!isSmall && (count <= 2000 || Math.min(across, up) < 1)) {
      context.globalAlpha = 0.9;
      context.stroke();
    }
  }
  context.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} context In the camera's pixels.
 * @param {Frame} frame
 */
export function drawFrame(context, frame) {
  const colours = inks();
  for (const layer of frame.answer.layers)
    (layer.isDense ? drawDensity : drawOutlines)(context, frame, layer, colours);
}

/**
 * The entity whose outline is nearest to a point of the world, and of several the smallest, or ''.
 * @param {Frame} frame
 * @param {number[]} point
 * @param {number} zoom
 */
export function entityAt({ answer, layers }, [x, y], zoom) {
  let best = { id: 0n, score: Infinity };
  for (const { name, offset, count } of answer.layers.filter(({ isDense }) => !isDense)) {
    const numbers = new Float64Array(answer.binary, offset, count * OUTLINE);
    const ids = new BigUint64Array(answer.binary, offset, count * OUTLINE);
    const isRound = layers.some((layer) => layer.name === name && layer.shape === 'sphere');
    for (let at = 0; at < numbers.length; at += OUTLINE) {
      const [across, up] = [reachOf(numbers, at, 0, isRound), reachOf(numbers, at, 1, isRound)];
      const [offX, offY] = [Math.abs(x - numbers[at + X]), Math.abs(y - numbers[at + Y])];
      const gap = isRound
        ? Math.max(Math.hypot(offX, offY) - across, 0)
        : Math.hypot(Math.max(offX - across, 0), Math.max(offY - up, 0));
      // A near miss of something small beats a hit on the ground under it.
      const pixels = (across + up) * zoom;
      const score = gap * zoom + (0.7 * PICKING_PIXELS * pixels) / (pixels + 50);
      if (gap * zoom <= PICKING_PIXELS && score < best.score) best = { id: ids[at + ID], score };
    }
  }
  return best.id === 0n ? '' : String(best.id);
}

/**
 * A camera on just what entityAt() could reach.
 * @param {number[]} point
 * @param {number} zoom
 * @returns {Camera}
 */
export function pickingCamera([x, y], zoom) {
  return { x, y, zoom, width: 2 * PICKING_PIXELS, height: 2 * PICKING_PIXELS };
}
