// What the page says of the world and its server: the header, and a banner when something is wrong.

import { find, h, show } from './dom.js';
import { counted } from './format.js';
import { link, view } from './view.js';
import { world } from './world.js';

const MIGRATION_NOTICE_MILLISECONDS = 8000;
const SERVERS = {
  live: ['good', 'Live'],
  silent: ['bad', 'Server silent'],
  stopped: ['muted', 'Server stopped'],
  unknown: ['muted', 'No server'],
};

/** @param {string} message */
const sentence = (message) =>
  message
    .replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/[^.?]$/, '$&.');

function noticeOf() {
  const { live, liveProblem, pastProblem, migratedAt } = world;
  const toLive = link({ at: '' }, {}, 'Return to the present');
  if (liveProblem !== '') return [sentence(liveProblem), ' The page keeps trying.'];
  if (pastProblem !== '') return [sentence(pastProblem), ' ', toLive];
  if (view.at !== '')
    return live?.keepsHistory === false ? ['This is a past moment. ', toLive] : null;
  if (live?.server === 'silent')
    return [
      'The server has published nothing for some seconds. This is the last state that it stored.',
    ];
  return performance.now() - migratedAt < MIGRATION_NOTICE_MILLISECONDS
    ? ['The schema has changed, and the page has followed it.']
    : null;
}

export function updateStatus() {
  const { live, shown, liveProblem, pastProblem } = world;
  const isSeeking = view.at !== shown?.at && pastProblem === '';
  const [tone, word] =
    liveProblem !== ''
      ? ['bad', 'No answer']
      : isSeeking || live === null
        ? ['muted', 'Loading']
        : view.at !== ''
          ? ['past', 'Past']
          : SERVERS[live.server];
  show(
    find('status', HTMLElement),
    h(`span.state.${tone}`, {}, word),
    shown && [
      h('span.tick', {}, `tick ${shown.state.tick}`),
      h('span.size', {}, counted(shown.state.entities, 'entity', 'entities')),
    ],
  );
  if (live !== null && document.title !== `${live.name} · Orrery`) {
    show(find('name', HTMLElement), live.name);
    document.title = `${live.name} · Orrery`;
  }
  const banner = find('banner', HTMLElement);
  const notice = noticeOf();
  show(banner, notice);
  banner.hidden = notice === null;
  banner.classList.toggle('error', liveProblem + pastProblem !== '');
  document.body.classList.toggle('is-stale', liveProblem !== '');
  document.body.classList.toggle('is-past', view.at !== '');
}
