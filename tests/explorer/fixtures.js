// A real server and the explorer beside it, for each test, and the shell to compare the page with.

import { expect, test as base } from '@playwright/test';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { POPULATION, RUNNER, SCHEMA } from './game.js';
import { SERVER, SHELL, start, startExplorer } from './programs.js';

export { expect };

/** Numbers come as their own text, so that none is rounded. */
function parseExactly(json) {
  return JSON.parse(
    json.replace(/"(?:[^"\\]|\\.)*"|(-?\d[\d.e+-]*)/g, (all, number) =>
      number ? `"${number}"` : all,
    ),
  );
}

/** A value of the shell's JSON as the page shows it. */
export function spelled(value) {
  return Array.isArray(value) ? value.map(spelled).join(', ') : String(value);
}

class Site {
  constructor(page) {
    this.page = page;
    this.scratch = mkdtempSync(join(tmpdir(), 'orrery-'));
    this.folder = join(this.scratch, 'world');
    this.steps = 0;
  }

  /** The rows of a read-only shell. */
  shell(command, folder = this.folder) {
    return parseExactly(
      execFileSync(SHELL, ['--format', 'json', folder, '-c', command], {
        encoding: 'utf8',
        stdio: 'pipe',
      }),
    );
  }

  /** The server is a shell that writes, so that a test can change whatever it likes. */
  startServer() {
    this.server = start(SHELL, '--create', '--format', 'json', this.folder);
  }

  async write(...commands) {
    await Promise.all(commands.map((command) => this.server.ask(command)));
  }

  async loadSchema(schema) {
    writeFileSync(join(this.scratch, 'schema.json'), JSON.stringify(schema));
    await this.write(
      `schema load ${JSON.stringify(join(this.scratch, 'schema.json'))} --allow-loss`,
    );
  }

  /** The runner moves in each tick. */
  tick() {
    this.isTicking = true;
    this.ticker = (async () => {
      while (this.isTicking) {
        await this.write(`set ${RUNNER} Spot.at=${++this.steps / 16},-20`, 'fence');
        await sleep(50);
      }
    })();
  }

  /** Stops the ticks, so that the shell and the page have the same world. */
  async pause() {
    this.isTicking = false;
    await this.ticker;
    await expect(this.page.locator('#status .tick')).toHaveText(
      `tick ${this.shell('info')[0].tick}`,
    );
  }

  async startGame({ retain = true } = {}) {
    this.startServer();
    await this.loadSchema(SCHEMA);
    await this.write(...(retain ? ['retain 1h'] : []), ...POPULATION);
    this.tick();
  }

  /** A server with a system, and too many entities to draw one by one. */
  async startTowns() {
    this.server = start(SERVER, this.folder, '30000', '3000');
    await this.server.ask('');
  }

  async open(view = {}) {
    this.explorer ??= await startExplorer(this.folder);
    await this.page.goto(`${this.explorer.address}#${new URLSearchParams(view)}`);
  }

  view() {
    return Object.fromEntries(new URLSearchParams(new URL(this.page.url()).hash.slice(1)));
  }

  async close() {
    this.isTicking = false;
    await this.ticker;
    await this.explorer?.stop('SIGTERM');
    await this.server?.stop('SIGKILL');
    rmSync(this.scratch, { recursive: true });
  }
}

export const test = base.extend({
  /** Every test also fails on an error in the page, and on a request to anywhere else. */
  site: async ({ page }, use) => {
    const site = new Site(page);
    const problems = [];
    page.on('pageerror', (error) => problems.push(error.stack));
    page.on(
      'console',
      (message) => /Content Security|Trusted/.test(message.text()) && problems.push(message.text()),
    );
    page.on(
      'request',
      (request) => request.url().startsWith('http://127.0.0.1:') || problems.push(request.url()),
    );
    await use(site);
    await site.close();
    expect(problems).toEqual([]);
  },
});

/** The text of each cell of a table's body. */
export function cellsOf(box) {
  return box.evaluate((element) =>
    [...element.querySelectorAll('tbody tr')].map((row) =>
      [...row.querySelectorAll('td > .value')].map((cell) => cell.textContent),
    ),
  );
}

export async function expectRows(box, rows) {
  await expect.poll(() => cellsOf(box)).toEqual(rows.map((row) => Object.values(row).map(spelled)));
}
