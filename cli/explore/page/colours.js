// The map's colours: one for each layer, or by the values of a field.

import { cellOf } from './cells.js';
import { h } from './dom.js';

const SWATCHES = 10;
const RAMP_STEPS = 32;
/** Positions in inks(). The swatches come first, and the ramp last. */
export const SCENERY = SWATCHES;
const RAMP = SCENERY + 1;

/** @param {string} name */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Every colour that the map may use in this theme, as red, green and blue. */
export function inks() {
  const parse = (/** @type {string} */ hex) =>
    [1, 3, 5].map((at) => parseInt(hex.trim().slice(at, at + 2), 16));
  const stops = themeColour('ramp').split(',').map(parse);
  const ramp = Array.from({ length: RAMP_STEPS }, (_, step) => {
    const along = (step / (RAMP_STEPS - 1)) * (stops.length - 1);
    const [low, high] = [stops[Math.floor(along)], stops[Math.ceil(along)]];
    return low.map((part, at) => Math.round(part + (high[at] - part) * (along % 1)));
  });
  return [
    ...Array.from({ length: SWATCHES }, (_, at) => parse(themeColour(`c${at}`))),
    parse(themeColour('scenery')),
    ...ramp,
  ];
}

/**
 * The first static layer is a backdrop.
 * @param {Layer[]} layers
 * @param {string} name
 */
export function inkOfLayer(layers, name) {
  const backdrop = layers.length > 2 ? layers.find(({ isStatic }) => isStatic) : undefined;
  const others = layers.filter((layer) => layer !== backdrop);
  return name === backdrop?.name
    ? SCENERY
    : others.findIndex((layer) => layer.name === name) % SWATCHES;
}

/** @param {number} ink */
export function swatchOf(ink) {
  return h(`span.swatch.${ink === SCENERY ? 'scenery' : `c${ink}`}`, {});
}

/** A few values get a colour each, which they keep while the map moves. Many numbers get a ramp. */
export class Colouring {
  /** @type {Map<number, number>} */
  #inks = new Map();
  #hasMany = false;
  #low = 0;
  #high = 0;

  /** @param {ColourField} field */
  constructor(field) {
    this.field = field;
  }

  get #isRamp() {
    return (
      this.field.kind === 'real' ||
      (this.#hasMany && (this.field.kind === 'whole' || this.field.kind === 'u64'))
    );
  }

  /** @param {MapAnswer} answer */
  take({ distinct, hasMore, low, high }) {
    for (const { number } of [...distinct].sort((a, b) => a.number - b.number)) {
      if (!this.#hasMany && !this.#inks.has(number)) this.#inks.set(number, this.#inks.size);
    }
    this.#hasMany ||= hasMore || this.#inks.size > SWATCHES;
    [this.#low, this.#high] = [low ?? 0, high ?? 0];
  }

  /** @param {number} value */
  inkOf(value) {
    if (Number.isNaN(value)) return SCENERY;
    if (!this.#isRamp) return this.#hasMany ? value % SWATCHES : (this.#inks.get(value) ?? SCENERY);
    const along = this.#high > this.#low ? (value - this.#low) / (this.#high - this.#low) : 0.5;
    return RAMP + (Math.round(Math.min(Math.max(along, 0), 1) * (RAMP_STEPS - 1)) || 0);
  }

  /** @param {MapAnswer} answer */
  legendOf({ distinct, hasMore, low, high }) {
    if (low === null || high === null) return h('p.row.muted', {}, 'Nothing in view has it.');
    if (this.#isRamp) {
      const isExact = (/** @type {number} */ end) =>
        Number.isSafeInteger(end) || Number(end.toPrecision(4)) === end;
      const spell = (/** @type {number} */ end) =>
        isExact(end) ? String(end) : `≈${Number(end.toPrecision(4))}`;
      return [
        h('div.ramp', {}),
        h('p.row', {}, h('span.value', {}, spell(low)), h('span.value.end', {}, spell(high))),
      ];
    }
    const entries = [...distinct].sort((a, b) => a.number - b.number);
    const rows = entries.map(({ number, value }) =>
      h('li.row', {}, swatchOf(this.inkOf(number)), cellOf(value)),
    );
    return [
      h('ul', {}, rows),
      hasMore && h('p.row.muted', {}, 'and more, which share these colours'),
    ];
  }
}
