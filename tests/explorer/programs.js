// Starts the programs that the tests and the benchmark need.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

export const BUILD =
  process.env.ORRERY_BUILD ?? fileURLToPath(new URL('../../build', import.meta.url));
export const SHELL = join(BUILD, 'orrery');
export const SERVER = join(BUILD, 'tests', 'explored_server');

export const LAUNCH_OPTIONS = {
  executablePath:
    process.env.ORRERY_BROWSER ??
    process.env.PATH.split(delimiter)
      .map((folder) => join(folder, 'chromium'))
      .find(existsSync),
  args: ['--disable-gpu', '--disable-quic'],
};

/** A program that answers each line with a line. */
export function start(program, ...words) {
  const child = spawn(program, words);
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const closed = once(child, 'close');
  let errors = '';
  child.stderr.on('data', (text) => (errors += text));
  // Its end is reported by read().
  child.stdin.on('error', () => {});
  const read = async () => {
    const { done, value } = await lines.next();
    if (done) await closed;
    if (done) throw new Error(`${program} has ended: ${errors}`);
    return value;
  };
  return {
    pid: child.pid,
    read,
    ask(line) {
      child.stdin.write(`${line}\n`);
      return read();
    },
    /** With no signal, by ending its input. */
    async stop(signal) {
      if (signal) child.kill(signal);
      else child.stdin.end();
      await closed;
    },
  };
}

export async function startExplorer(folder, port = '0') {
  const explorer = start(SHELL, folder, '--explore', port);
  return { ...explorer, address: await explorer.read() };
}
