// Keeps up with the world: its present state, the state at the chosen moment, and the schema.

import { ask, Loader, messageOf } from './requests.js';
import { view } from './view.js';

/**
 * What the panes show. They ask for `at` and not for the view's moment, which may be further on.
 * @typedef {{at: string, state: State, schema: Schema, version: string}} Shown
 */

export const world = {
  /** @type {State | null} */
  live: null,
  /** @type {Shown | null} */
  shown: null,
  /** Why the present, and why the chosen moment, cannot be read. */
  liveProblem: '',
  pastProblem: '',
  /** When the present schema was seen to change, by performance.now(). */
  migratedAt: -Infinity,
};

/** @type {() => void} */
let listener = () => {};
/** @type {() => Promise<unknown>} */
let panesDone = () => Promise.resolve();
/** @type {() => void} */
let wake = () => {};
/** So that panes ask again for what failed meanwhile. */
let outages = 0;

/**
 * @param {string} at
 * @param {State} state
 * @returns {Promise<Shown>}
 */
async function withSchema(at, state) {
  const known = world.shown?.state.schema === state.schema ? world.shown.schema : null;
  return {
    at,
    state,
    schema: known ?? (await ask('schema', { at })),
    version: `${state.version} ${outages}`,
  };
}

const past = new Loader({
  async load() {
    // A request for the last moment would otherwise move the explorer's copy back again.
    await panesDone();
    const { at } = view;
    if (at === '') return;
    const shown = await withSchema(at, await ask('state', { at }));
    if (view.at === '') return;
    world.shown = shown;
    world.pastProblem = '';
    listener();
  },
  fail(message) {
    if (view.at === '') return;
    world.shown = null;
    world.pastProblem = message;
    listener();
  },
  rest: () => 1000,
});

async function readPresent() {
  try {
    const state = await ask('state', {});
    const shown = view.at === '' ? await withSchema('', state) : null;
    if (world.live !== null && world.live.schema !== state.schema)
      world.migratedAt = performance.now();
    if (view.at === '' && shown !== null) world.shown = shown;
    world.live = state;
    world.liveProblem = '';
  } catch (error) {
    world.liveProblem = messageOf(error);
    outages++;
  }
}

/** Call it after the view has changed. */
export function followView() {
  // Asking now and then keeps the explorer's copy, which outlasts the history that it came from.
  past.want(view.at || null, `${outages} ${document.hidden || Math.floor(Date.now() / 10000)}`);
  if (view.at === '') world.pastProblem = '';
  if (view.at === '' && world.shown?.at !== '' && world.liveProblem === '') wake();
}

/**
 * Never returns.
 * @param {() => void} onChange
 * @param {() => Promise<unknown>} whenDone Settles when the panes' quick requests have.
 */
export async function watchWorld(onChange, whenDone) {
  listener = onChange;
  panesDone = whenDone;
  document.addEventListener('visibilitychange', () => wake());
  for (;;) {
    const start = performance.now();
    if (!document.hidden || world.live === null) await readPresent();
    const isMoving = view.at === '' && world.liveProblem === '' && !document.hidden;
    // Catching up takes the explorer's copy out of use, so most of the time is left for drawing.
    const rest = Math.min(Math.max(isMoving ? 80 : 1000, 3 * (performance.now() - start)), 1500);
    await new Promise((resolve) => {
      wake = () => resolve(null);
      setTimeout(resolve, rest);
      listener();
    });
  }
}
