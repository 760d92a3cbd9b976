// The SQL screen. A statement runs when it is asked to, and again at another moment, but not as the
// world ticks.

import { remarksOf, tableOf } from './cells.js';
import { errorNotice, find, h, show } from './dom.js';
import { counted, duration, grouped } from './format.js';
import { ask, messageOf } from './requests.js';
import { quoteName, quoteText } from './statements.js';
import { go, link, view } from './view.js';
import { world } from './world.js';

const editor = find('sql-text', HTMLTextAreaElement);
const cancelButton = find('sql-cancel', HTMLButtonElement);
const [status, notes, rowsBox] = ['sql-status', 'sql-notes', 'sql-rows'].map((id) =>
  find(id, HTMLElement),
);

/** @type {AbortController | null} */
let running = null;
/** @type {{sql: string, at: string} | null} */
let asked = null;

/** @param {Schema} schema */
function examplesOf({ tables, layers }) {
  const table = tables.find(({ isArchetype }) => isArchetype) ?? tables.at(-1);
  const layer = layers.find(({ shape }) => shape !== 'pose');
  const statements = [
    table && `SELECT * FROM ${quoteName(table.name)} LIMIT 20`,
    layer &&
      `SELECT * FROM search_nearest(${quoteText(layer.name)}, ${'0, '.repeat(layer.dimensions)}10)`,
    'SELECT Parent_entity, count(*) AS children FROM Parent GROUP BY 1 ORDER BY 2 DESC LIMIT 10',
  ];
  return h(
    'div.examples',
    {},
    h('p.muted', {}, 'SQL here only reads, and sees one snapshot. For example:'),
    statements.map((sql) => sql && link({ sql }, { class: 'value' }, sql)),
  );
}

/** @param {{sql: string, at: string}} statement */
async function run({ sql, at }) {
  const own = (running = new AbortController());
  const start = performance.now();
  const seconds = () => (performance.now() - start) / 1000;
  const timer = setInterval(() => show(status, `Running for ${seconds().toFixed(1)} s`), 100);
  cancelButton.disabled = false;
  rowsBox.classList.add('is-waiting');
  const answer = await ask('sql', { q: sql, at }, own.signal).catch(messageOf);
  clearInterval(timer);
  if (running !== own) return;
  running = null;
  if (document.activeElement === cancelButton) editor.focus();
  cancelButton.disabled = true;
  rowsBox.classList.remove('is-waiting');
  if (typeof answer === 'string') {
    show(status, own.signal.aborted ? 'Cancelled' : '');
    show(notes, !own.signal.aborted && errorNotice(answer));
    show(rowsBox);
    return;
  }
  const cut = `Only the first ${grouped(answer.rows.length)} rows are shown. Use LIMIT and OFFSET, or the shell.`;
  show(
    status,
    `${counted(answer.rows.length, 'row')} in ${duration(seconds())}, at tick ${answer.tick}`,
  );
  show(notes, answer.isCut && h('p.remark', {}, cut), remarksOf(answer));
  show(rowsBox, tableOf(answer));
}

/** @param {import('./world.js').Shown | null} shown Null while the screen is hidden. */
export function updateSql(shown) {
  if (shown === null || (asked?.sql === view.sql && asked.at === shown.at)) return;
  if (asked?.sql !== view.sql) editor.value = view.sql;
  asked = { sql: view.sql, at: shown.at };
  running?.abort();
  if (view.sql.trim() !== '') {
    run(asked);
  } else {
    show(status);
    show(notes);
    show(rowsBox, examplesOf(shown.schema));
  }
}

function runTyped() {
  asked = null;
  if (world.shown !== null) go({ sql: editor.value });
}

find('sql-run', HTMLElement).addEventListener('click', runTyped);
cancelButton.addEventListener('click', () => running?.abort());
find('sql', HTMLElement).addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && event.target === editor) {
    event.preventDefault();
    runTyped();
  } else if (event.key === 'Escape' && running !== null) {
    event.preventDefault();
    running.abort();
  }
});
