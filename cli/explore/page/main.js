// Starts the page. After any change to the view or the world, each part brings itself up to date.

import { find, show } from './dom.js';
import { updateHealth } from './health.js';
import { updateHistory } from './history.js';
import { inspectorLoader, updateInspector } from './inspector.js';
import { mapLoader, updateMap } from './map.js';
import './search.js';
import { updateSql } from './sql.js';
import { updateStatus } from './status.js';
import { updateTables } from './tables.js';
import { stepTime, updateTimeline } from './timeline.js';
import { go, link, view, watchView } from './view.js';
import { followView, watchWorld, world } from './world.js';

const SCREENS = [
  { tab: 'map', title: 'Map', update: updateMap, start: 'map-canvas' },
  { tab: 'tables', title: 'Tables', update: updateTables, start: 'table-rows' },
  { tab: 'sql', title: 'SQL', update: updateSql, start: 'sql-text' },
  { tab: 'health', title: 'Health', update: updateHealth, start: 'health' },
];

function update() {
  if (!SCREENS.some(({ tab }) => tab === view.tab)) view.tab = 'map';
  followView();
  const tabOf = (/** @type {typeof SCREENS[number]} */ { tab, title }, /** @type {number} */ at) =>
    link(
      { tab },
      { 'aria-current': tab === view.tab && 'page', title: `${title} (${at + 1})` },
      title,
    );
  show(find('tabs', HTMLElement), SCREENS.map(tabOf));
  for (const screen of SCREENS) {
    const shown = screen.tab === view.tab ? world.shown : null;
    find(screen.tab, HTMLElement).hidden = shown === null;
    screen.update(shown);
  }
  const inspected = view.id !== '' ? world.shown : null;
  find('inspector', HTMLElement).hidden = inspected === null;
  updateInspector(inspected);
  updateHistory(inspected);
  updateTimeline();
  updateStatus();
}

/** @param {KeyboardEvent} event */
function takeKey(event) {
  const { target, key } = event;
  const isTyping =
    target instanceof HTMLElement &&
    target.matches('textarea, select, input:not([type=checkbox], [type=range])');
  if (event.defaultPrevented || event.ctrlKey !== event.altKey || event.metaKey) return;
  if (isTyping) {
    if (key === 'Escape') target.blur();
    return;
  }
  /** @type {Record<string, () => void>} */
  const actions = {
    '/': () => find('search-text', HTMLElement).focus(),
    '[': () => stepTime(-1),
    ']': () => stepTime(1),
    l: () => go({ at: '' }),
    f: () => view.id && go({ tab: 'map', follow: view.follow === '' ? '1' : '' }),
    Escape: () => go({ id: '', follow: '' }),
  };
  SCREENS.forEach(({ tab, start }, at) => {
    actions[at + 1] = () => {
      go({ tab });
      find(start, HTMLElement).focus();
    };
  });
  const action = Object.entries(actions).find(([name]) => name.toLowerCase() === key.toLowerCase());
  if (action === undefined) return;
  event.preventDefault();
  action[1]();
}

/** The system's choice holds until the user makes the other. */
function watchTheme() {
  const dark = matchMedia('(prefers-color-scheme: dark)');
  const root = document.documentElement.dataset;
  const usual = () => (dark.matches ? 'dark' : 'light');
  const apply = () => {
    root.theme = localStorage.getItem('theme') ?? usual();
    update();
  };
  dark.addEventListener('change', apply);
  find('theme', HTMLElement).addEventListener('click', () => {
    if (root.theme === usual()) localStorage.setItem('theme', dark.matches ? 'light' : 'dark');
    else localStorage.removeItem('theme');
    apply();
  });
  apply();
}

watchView(update);
watchTheme();
addEventListener('keydown', takeKey);
watchWorld(update, () => Promise.all([mapLoader.done, inspectorLoader.done]));
