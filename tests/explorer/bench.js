// bench.js [ENTITIES]: how soon the map is redrawn with new data after a pan or a zoom, and what the
// explorer costs the server. The server has one core; the explorer, the browser and this have another.

import { chromium } from '@playwright/test';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LAUNCH_OPTIONS, SERVER, start, startExplorer } from './programs.js';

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

/** In the page. */
function requestsMade() {
  return performance
    .getEntriesByType('resource')
    .map(({ name, startTime }) => ({ path: name.split('/').at(-1), time: startTime }));
}

/** The server's mean tick in ms, while `work` runs and then for as long with no explorer. */
async function ticksBeside(server, explorer, work, tidy = async () => {}) {
  const began = performance.now();
  await server.ask('');
  await work();
  const explored = 1000 * Number(await server.ask(''));
  const took = performance.now() - began;
  await tidy();
  await explorer.stop('SIGTERM');
  await server.ask('');
  await sleep(took);
  return { explored, alone: 1000 * Number(await server.ask('')) };
}

async function tourInBrowser(browser, server, folder) {
  const explorer = await startExplorer(folder);
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  try {
    await page.goto(explorer.address);
    await page.locator('#map-canvas[data-x]').focus();
    await page.evaluate(() => performance.clearResourceTimings());
    await page.evaluate(() => performance.setResourceTimingBufferSize(1e5));
    const [redraws, requests] = [[], []];
    const tour = async () => {
      for (const key of TOUR) {
        await page.evaluate(watchRedraw);
        await page.keyboard.press(key);
        redraws.push(await page.evaluate(() => window.redrawn));
        // At no fixed point of the page's own cycle.
        await sleep(50 + 100 * Math.random());
      }
    };
    const ticks = await ticksBeside(server, explorer, tour, async () => {
      requests.push(...(await page.evaluate(requestsMade)));
      await page.close();
    });
    return { ticks, redraws, requests };
  } finally {
    await explorer.stop('SIGTERM');
  }
}

/** The same work for the explorer, as when the browser is on another machine. */
async function tourByRequests(server, folder, requests) {
  const explorer = await startExplorer(folder);
  const send = async ({ path, time }) => {
    await sleep(time - requests[0].time);
    const response = await fetch(new URL(path, explorer.address));
    if (!response.ok) throw new Error(await response.text());
    await response.arrayBuffer();
  };
  try {
    await send({ ...requests[0], path: 'state' });
    return await ticksBeside(server, explorer, () => Promise.all(requests.map(send)));
  } finally {
    await explorer.stop('SIGTERM');
  }
}

async function measure(browser, core, moving) {
  const folder = mkdtempSync(join(tmpdir(), 'explored-'));
  const server = start(
    'taskset',
    '--cpu-list',
    core,
    SERVER,
    folder,
    String(ENTITIES),
    String(ENTITIES * moving),
  );
  const [withBrowser, withoutBrowser, redraws] = [[], [], []];
  try {
    await server.ask('');
    for (let round = 0; round < ROUNDS; round++) {
      const tour = await tourInBrowser(browser, server, folder);
      redraws.push(...tour.redraws);
      withBrowser.push(tour.ticks);
      withoutBrowser.push(await tourByRequests(server, folder, tour.requests));
    }
  } finally {
    await server.stop('SIGKILL');
    rmSync(folder, { recursive: true });
  }
  return { withBrowser, withoutBrowser, redraws };
}

function report(name, variant, ours, baseline, target, more = '') {
  const ratio = baseline / ours;
  const times = `${ours.toFixed(2)} ms against ${baseline.toFixed(2)} ms`;
  console.log(
    `${name} ${variant}: ${times}, ratio ${ratio.toFixed(2)}, target ${target.toFixed(2)}${ratio < target ? ', missed' : ''}${more}`,
  );
}

/** The machine's speed drifts, so a tour is compared only with the time just after it. */
function reportTicks(variant, ticks) {
  const ratioOf = ({ alone, explored }) => alone / explored;
  const { alone, explored } = [...ticks].sort((a, b) => ratioOf(a) - ratioOf(b))[ROUNDS >> 1];
  const spread = [0.25, 0.75].map((share) => quantile(ticks.map(ratioOf), share).toFixed(2));
  report(
    'explorer_tick',
    variant,
    explored,
    alone,
    TICK_TARGET,
    `; half within ${spread.join(' to ')}`,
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
  const { withBrowser, withoutBrowser, redraws } = await measure(chrome, cores[0], moving);
  report(
    'explorer_redraw',
    variant,
    quantile(redraws, 0.5),
    REDRAW_BUDGET_MS,
    1,
    `; 9 in 10 within ${quantile(redraws, 0.9).toFixed(0)} ms`,
  );
  reportTicks(variant, withBrowser);
  reportTicks(`${variant}-no-browser`, withoutBrowser);
}
await chrome.close();
