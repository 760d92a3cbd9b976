// The chosen entity's latest changes, newest first.

import { cellOf, plain, visible } from './cells.js';
import { errorNotice, find, h, show } from './dom.js';
import { counted, dateAndTime, parseTime } from './format.js';
import { ask, Loader } from './requests.js';
import { go, link, view } from './view.js';
import { world } from './world.js';

const box = find('history-rows', HTMLElement);
const inPlaceBox = find('history-in-place', HTMLInputElement);
const moreButton = find('history-more', HTMLButtonElement);

/** The entity for which all of the log was asked for. */
let thoroughFor = '';
let lastSubject = '';

/** @param {Cell[]} row As in the shell's `log`. */
function changeOf([, , , , , change, field, before, after]) {
  const kind = plain(change);
  const hasBoth = kind === 'set';
  return h(
    'li.line',
    {},
    !hasBoth && h('span.chip', {}, kind === 'schema' ? 'migration' : kind),
    h('span.muted', {}, plain(field)),
    (hasBoth || before !== null) && cellOf(before),
    hasBoth && h('span.muted', {}, '→'),
    (hasBoth || after !== null) && cellOf(after),
  );
}

/** @param {Cell[][]} rows Of one record. */
function recordOf(rows) {
  const [, tick, time, note] = rows[0];
  const at = parseTime(plain(time));
  const when = dateAndTime(at);
  return h(
    'li',
    {},
    h(
      'p.line',
      {},
      world.live?.keepsHistory
        ? link({ at: String(at) }, { title: 'Go to this moment' }, when)
        : when,
      h('span.muted.end', {}, `tick ${plain(tick)}`),
    ),
    note !== null && h('q', {}, visible(plain(note))),
    h('ul', {}, rows.map(changeOf)),
  );
}

/** @param {Answers['history']} answer */
function render({ rows, isCut, since, hidden }) {
  /** @type {Map<string, Cell[][]>} */
  const records = new Map();
  for (const row of rows) {
    const key = `${row[0]} ${row[1]} ${row[2]}`;
    records.set(key, [...(records.get(key) ?? []), row]);
  }
  const reach = isCut
    ? `These are the last ${rows.length} changes. Go back in time for older ones.`
    : since > 0
      ? `This goes back to ${dateAndTime(since).slice(0, -4)}.`
      : world.live?.keepsHistory
        ? 'That is all that is kept.'
        : 'History is not kept, so this goes back only to the last checkpoint.';
  show(
    box,
    h('ol.changes', {}, [...records.values()].reverse().map(recordOf)),
    h(
      'p.muted',
      {},
      rows.length === 0 && 'No changes. ',
      hidden > 0 && `${counted(hidden, 'in-place write is', 'in-place writes are')} left out. `,
      reach,
    ),
  );
  moreButton.hidden = Boolean(isCut) || since === 0;
}

const loader = new Loader({
  async load(signal) {
    const parameters = {
      id: view.id,
      at: world.shown?.at,
      inPlace: view.inPlace !== '',
      thorough: thoroughFor === view.id,
    };
    render(await ask('history', parameters, signal));
  },
  fail: (message) => show(box, errorNotice(message)),
  rest: (took) => Math.max(1000, 10 * took),
  cancels: true,
});

/** @param {import('./world.js').Shown | null} shown Null while no entity is chosen. */
export function updateHistory(shown) {
  const question = shown && [view.id, view.inPlace, shown.at, thoroughFor === view.id];
  if (JSON.stringify(question) !== lastSubject) {
    lastSubject = JSON.stringify(question);
    show(box, h('p.muted', {}, 'Reading the log…'));
    moreButton.hidden = true;
    inPlaceBox.checked = view.inPlace !== '';
  }
  loader.want(question, shown?.version ?? '');
}

inPlaceBox.addEventListener('change', () => go({ inPlace: inPlaceBox.checked ? '1' : '' }));
moreButton.addEventListener('click', () => {
  thoroughFor = view.id;
  updateHistory(world.shown);
});
