// A chart of lines over time.

import { h } from './dom.js';
import { clock, roundUp } from './format.js';

/** @typedef {{name: string, values: number[]}} Line A value for each time. NaN leaves a gap. */

/**
 * @param {object} chart
 * @param {string} chart.title
 * @param {(value: number) => string} chart.format
 * @param {Line[]} chart.lines
 * @param {number[]} times
 * @param {{from: number, to: number, mark: number}} span The legend has the values at the time whose position is `mark`.
 */
export function chartOf({ title, format, lines }, times, { from, to, mark }) {
  const most = lines.reduce(
    (high, { values }) => values.reduce((a, b) => (b > a ? b : a), high),
    0,
  );
  const top = most > 0 ? roundUp(most) : 1;
  const xOf = (/** @type {number} */ at) => ((100 * (times[at] - from)) / (to - from)).toFixed(2);
  const pathOf = (/** @type {number[]} */ values) =>
    values
      .map((value, at) => {
        const point = `${xOf(at)} ${(100 - (100 * value) / top).toFixed(2)}`;
        return Number.isNaN(value)
          ? ''
          : at > 0 && !Number.isNaN(values[at - 1])
            ? `L${point}`
            : `M${point}h0`;
      })
      .join('');
  const entryOf = (/** @type {Line} */ { name, values }, /** @type {number} */ at) =>
    h(
      `li.c${at}`,
      {},
      h('span.swatch', {}),
      h('span.muted', {}, name),
      Number.isNaN(values[mark]) ? '–' : format(values[mark]),
    );
  return h(
    'figure.chart',
    { 'aria-label': title },
    h(
      'figcaption',
      {},
      title,
      mark < times.length - 1 && h('span.muted.end', {}, clock(times[mark])),
    ),
    h(
      'div.plot',
      { 'aria-hidden': 'true' },
      h(
        'div.up',
        {},
        [top, top / 2, 0].map((value) =>
          h('span', {}, most > 0 || value === 0 ? format(value) : ''),
        ),
      ),
      h(
        'svg',
        { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
        [0, 50, 100].map((y) => h('line', { x1: 0, x2: 100, y1: y, y2: y })),
        h('line', { x1: xOf(mark), x2: xOf(mark), y1: 0, y2: 100 }),
        lines.map(({ values }, at) => h(`path.c${at}`, { d: pathOf(values) })).reverse(),
      ),
      h('div.across', {}, h('span', {}, clock(from)), h('span', {}, clock(to))),
    ),
    h('ul', {}, lines.length > 0 ? lines.map(entryOf) : h('li.muted', {}, 'none')),
  );
}
