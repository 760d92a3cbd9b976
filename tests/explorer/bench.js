// bench.js [ENTITIES]: how soon the map is redrawn with new data after a pan or a zoom, and what the
// explorer costs the server. The server has one core; the explorer, the browser and this have another.

import { chromium } from '@playwright/test';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { BUILD, LAUNCH_OPTIONS, SERVER, start, startExplorer } from './programs.js';

const ENTITIES = Number(process.argv[2] ?? 1e6);
const VARIANTS = { 'tenth-move': 0.1, 'all-move': 1 };
const ROUNDS = 11;
const REDRAW_BUDGET_MS = 100;
const TICK_TARGET = 1 / 1.05;

/** From the whole world down to a few hundred entities and back, with a pan at each step. */
const TOUR = ['+', '-'].flatMap((zoom) =>
  Array(6)
    .fill([zoom, zoom === '+' ? 'ArrowLeft' : 'ArrowRight'])
    .flat(),
);

const quantile = (numbers, share) =>
  [...numbers].sort((a, b) => a - b)[Math.floor(share * numbers.length)];

/** In the page: from the next key to the end of the frame that draws the new view's data. */
function watchRedraw() {
  const canvas = document.getElementById('map-canvas');
  const placeOf = () => `${canvas.dataset.x} ${canvas.dataset.zoom}`;
  const before = placeOf();
  let pressed;
  addEventListener('keydown', ({ timeStamp }) => (pressed = timeStamp), {
    once: true,
    capture: true,
  });
  window.redrawn = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (placeOf() === before) return;
      observer.disconnect();
      setTimeout(() => resolve(performance.now() - pressed));
    });
    observer.observe(canvas, { attributes: true });
  });
}

async function exploredRound(browser, server, folder) {
  const explorer = await startExplorer(folder);
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  try {
    await page.goto(explorer.address);
    await page.locator('#map-canvas[data-x]').focus();
    const [began, redraws] = [performance.now(), []];
    await server.ask('');
    for (const key of TOUR) {
      await page.evaluate(watchRedraw);
      await page.keyboard.press(key);
      redraws.push(await page.evaluate(() => window.redrawn));
      // At no fixed point of the page's own cycle.
      await sleep(50 + 100 * Math.random());
    }
    return { tick: Number(await server.ask('')), redraws, took: performance.now() - began };
  } finally {
    await page.close();
    await explorer.stop('SIGTERM');
  }
}

async function measure(browser, core, moving) {
  const folder = mkdtempSync(join(BUILD, 'explored-'));
  const server = start(
    'taskset',
    '--cpu-list',
    core,
    SERVER,
    folder,
    String(ENTITIES),
    String(ENTITIES * moving),
  );
  const [ticks, redraws] = [[], []];
  try {
    await server.ask('');
    for (let round = 0; round < ROUNDS; round++) {
      const result = await exploredRound(browser, server, folder);
      redraws.push(...result.redraws);
      await server.ask('');
      await sleep(result.took);
      ticks.push({ explored: 1000 * result.tick, alone: 1000 * Number(await server.ask('')) });
    }
  } finally {
    await server.stop('SIGKILL');
    rmSync(folder, { recursive: true });
  }
  // The machine's speed drifts, so a tour is compared only with the time just after it.
  const ratioOf = ({ alone, explored }) => alone / explored;
  ticks.sort((a, b) => ratioOf(a) - ratioOf(b));
  return { ...ticks[Math.floor(ROUNDS / 2)], ratios: ticks.map(ratioOf), redraws };
}

function report(name, variant, ours, baseline, target, more = '') {
  const ratio = baseline / ours;
  const times = `${ours.toFixed(2)} ms against ${baseline.toFixed(2)} ms`;
  console.log(
    `${name} ${variant}: ${times}, ratio ${ratio.toFixed(2)}, target ${target.toFixed(2)}${ratio < target ? ', missed' : ''}${more}`,
  );
}

const cores = execFileSync('taskset', ['--cpu-list', '--pid', String(process.pid)], {
  encoding: 'utf8',
})
  .split(':')[1]
  .match(/\d+/g);
if (cores.length < 2) throw new Error('this benchmark needs two cores');
execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', cores.at(-1), String(process.pid)]);
const chrome = await chromium.launch(LAUNCH_OPTIONS);
for (const [variant, moving] of Object.entries(VARIANTS)) {
  const { alone, explored, ratios, redraws } = await measure(chrome, cores[0], moving);
  report(
    'explorer_redraw',
    variant,
    quantile(redraws, 0.5),
    REDRAW_BUDGET_MS,
    1,
    `; 9 in 10 within ${quantile(redraws, 0.9).toFixed(0)} ms`,
  );
  const spread = [0.25, 0.75].map((share) => quantile(ratios, share).toFixed(2)).join(' to ');
  report('explorer_tick', variant, explored, alone, TICK_TARGET, `; half within ${spread}`);
}
await chrome.close();
