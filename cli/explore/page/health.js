// The Health screen: the server's figures over time.

import { chartOf } from './chart.js';
import { emptyNotice, errorNotice, find, h, show } from './dom.js';
import { brief, dateAndTime, duration, grouped, size } from './format.js';
import { ask, Loader } from './requests.js';
import { go, view } from './view.js';
import { world } from './world.js';

const MOST_SAMPLES = 3600;
const MOST_LINES = 6;
const box = find('health-charts', HTMLElement);
const spanBox = find('health-span', HTMLSelectElement);

/** @type {Sample[]} */
let samples = [];
/** How far across the charts the pointer is, from 0 to 1. */
let pointer = 1;

/**
 * @param {Sample | undefined} sample
 * @param {string} name
 * @param {string} [subject]
 */
function valueOf(sample, name, subject = '') {
  const figure = sample?.[name];
  const value = typeof figure === 'object' ? figure[subject] : figure;
  return typeof value === 'number' ? value : NaN;
}

/** @param {Sample[]} shown */
function chartsOf(shown) {
  /** @typedef {(at: number) => number} Reading */
  /** @type {(name: string, subject?: string) => Reading} */
  const level = (name, subject) => (at) => valueOf(shown[at], name, subject);
  // A counter starts again with the server, and no line is drawn over that.
  const hasRestarted = (/** @type {number} */ at) =>
    !(level('uptime_seconds')(at) > level('uptime_seconds')(at - 1)) ||
    shown[at].time - shown[at - 1].time > 5e6;
  /** @type {(name: string, subject?: string) => Reading} */
  const rise = (name, subject) => (at) =>
    hasRestarted(at) ? NaN : level(name, subject)(at) - level(name, subject)(at - 1);
  /** @type {(above: Reading, below: Reading) => Reading} */
  const ratio = (above, below) => (at) => (below(at) > 0 ? above(at) / below(at) : NaN);
  /** @type {(name: string, subject?: string) => Reading} */
  const rate = (name, subject) => ratio(rise(name, subject), rise('uptime_seconds'));
  /** @type {(name: string, subject?: string) => Reading} */
  const perTick = (name, subject) => ratio(rise(name, subject), rise('tick_seconds_count'));
  const line = (/** @type {string} */ name, /** @type {Reading} */ read) => ({
    name,
    values: shown.map((_, at) => read(at)),
  });
  /** The largest, in their own order, so that each keeps its colour. */
  const family = (/** @type {string} */ name, /** @type {typeof rate} */ read) => {
    const all = Object.entries(shown.at(-1)?.[name] ?? {});
    const largest = [...all].sort((a, b) => b[1] - a[1]).slice(0, MOST_LINES);
    return all
      .filter((entry) => largest.includes(entry))
      .map(([subject]) => line(subject, read(name, subject)));
  };
  return [
    {
      title: 'Tick time',
      format: duration,
      lines: [
        line('mean', perTick('tick_seconds_sum')),
        line('slowest of late', level('slowest_tick_seconds')),
      ],
    },
    { title: 'Parts of a tick', format: duration, lines: family('pass_seconds_total', perTick) },
    {
      title: 'Systems, for each tick',
      format: duration,
      lines: family('system_seconds_total', perTick),
    },
    { title: 'Ticks a second', format: brief, lines: [line('ticks', rate('tick_seconds_count'))] },
    {
      title: 'Commits a second',
      format: brief,
      lines: ['commits', 'conflicts', 'skips'].map((name) => line(name, rate(`${name}_total`))),
    },
    {
      title: 'Waiting, in each second',
      format: duration,
      lines: family('wait_seconds_total', rate),
    },
    {
      title: 'The disk',
      format: duration,
      lines: [
        line('lag of the log', level('log_lag_seconds')),
        line('a flush', ratio(rise('log_flush_seconds_total'), rise('log_flushes_total'))),
      ],
    },
    { title: 'Log written a second', format: size, lines: [line('log', rate('log_bytes_total'))] },
    {
      title: 'Oldest snapshot',
      format: duration,
      lines: [line('age', level('oldest_snapshot_seconds'))],
    },
    { title: 'Entities', format: brief, lines: [line('alive', level('entities'))] },
    { title: 'Memory', format: size, lines: [line('held', level('memory_bytes'))] },
  ];
}

/** @param {Sample} last */
function tilesOf(last) {
  /** @type {(title: string, name: string, format: (value: number) => string, limit?: number) => Element} */
  const tile = (title, name, format, limit = Infinity) => {
    const value = valueOf(last, name);
    return h(
      'div',
      { class: value > limit && 'bad', 'data-figure': name },
      h('dt', {}, title),
      h('dd', {}, Number.isNaN(value) ? '–' : format(value)),
    );
  };
  const step = valueOf(last, 'step_seconds');
  return h(
    'dl.tiles',
    {},
    tile(`Tick, of ${duration(step)}`, 'last_tick_seconds', duration, step),
    tile('Slowest of late', 'slowest_tick_seconds', duration, step),
    tile('Entities', 'entities', grouped),
    tile('Commits', 'commits_total', grouped),
    tile('Up for', 'uptime_seconds', duration),
    tile('Disk', 'disk_failed', (failed) => (failed > 0 ? 'failed' : 'sound'), 0),
  );
}

/** @param {Sample} last */
function allFiguresOf(last) {
  const pairs = Object.entries(last).flatMap(([name, figure]) =>
    typeof figure === 'object'
      ? Object.entries(figure ?? {}).map(([of, value]) => [name, of, value])
      : [[name, '', figure]],
  );
  const rows = pairs.slice(1).map((pair) =>
    h(
      'tr',
      {},
      pair.map((each) => h('td.value', {}, String(each))),
    ),
  );
  return h('details', { id: 'all-figures' }, h('summary', {}, 'All figures'), h('table', {}, rows));
}

function render() {
  const at = Number(world.shown?.at) || Infinity;
  const before = samples.filter(({ time }) => time <= at);
  const last = before.at(-1);
  show(
    find('health-note', HTMLElement),
    last && `as of ${dateAndTime(last.time).slice(0, -4)} UTC`,
  );
  if (last === undefined) {
    return show(
      box,
      samples.length > 0
        ? emptyNotice(
            'No figures of this moment',
            `The explorer collects them while it runs, and has them from ${dateAndTime(samples[0].time).slice(0, -4)} UTC.`,
          )
        : emptyNotice(
            'No figures yet',
            'A server publishes them while it has this database open to write.',
          ),
    );
  }
  const from = last.time - Number(spanBox.value) * 1e6;
  const shown = before.filter(({ time }) => time >= from);
  const times = shown.map(({ time }) => time);
  const mark = times.findIndex((time) => time >= from + pointer * (last.time - from));
  const charts = chartsOf(shown).map((chart) =>
    chartOf(chart, times, { from, to: last.time, mark }),
  );
  show(box, tilesOf(last), h('div.charts', {}, charts), allFiguresOf(last));
}

const loader = new Loader({
  async load() {
    const fresh = await ask('figures', { after: samples.at(-1)?.time });
    samples = [...samples, ...fresh.samples].slice(-MOST_SAMPLES);
    render();
  },
  fail: (message) => show(box, errorNotice(message)),
  rest: () => 0,
});

/** @param {import('./world.js').Shown | null} shown Null while the screen is hidden. */
export function updateHealth(shown) {
  spanBox.value = view.span;
  if (spanBox.value === '') spanBox.selectedIndex = 0;
  // The figures move on even if the world does not.
  loader.want(shown && [shown.at, view.span], String(Math.floor(Date.now() / 1000)));
}

spanBox.addEventListener('change', () => go({ span: spanBox.value }));
box.addEventListener('pointermove', ({ target, clientX }) => {
  const plot =
    target instanceof Element ? target.closest('svg')?.getBoundingClientRect() : undefined;
  const across = plot ? Math.min((clientX - plot.left) / plot.width, 1) : 1;
  if (across !== pointer) {
    pointer = across;
    render();
  }
});
