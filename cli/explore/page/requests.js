// Asking the explorer, and keeping a pane's answer up to date.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Parameters */

/** @param {ArrayBuffer} bytes JSON, and maybe a NUL and binary data from the next multiple of 8. */
function decode(bytes) {
  const end = new Uint8Array(bytes).indexOf(0);
  const json = JSON.parse(new TextDecoder().decode(end < 0 ? bytes : bytes.slice(0, end)));
  json.binary = bytes.slice(end < 0 ? bytes.byteLength : end + 8 - (end % 8));
  return json;
}

/**
 * Rejects with the explorer's own message. Aborting closes the connection, which stops its work.
 * @template {keyof Answers} Name
 * @param {Name} name
 * @param {Parameters} parameters Those that are false, null or empty are left out.
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answers[Name]>}
 */
export async function ask(name, parameters, signal) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(parameters)) {
    if (value || value === 0) query.set(key, value === true ? '1' : String(value));
  }
  let response, bytes;
  try {
    response = await fetch(`${name}?${query}`, { signal });
    bytes = await response.arrayBuffer();
  } catch (error) {
    throw signal?.aborted ? error : new Error('the explorer does not answer; is it still running?');
  }
  if (response.status === 414 || response.status === 431)
    throw new Error('the request is too long');
  if (!response.ok) throw new Error(new TextDecoder().decode(bytes));
  return decode(bytes);
}

/** @param {unknown} error */
export function messageOf(error) {
  return (error instanceof Error ? error.message : String(error)).replace(/^orr_\w+: /, '');
}

/**
 * Runs one load at a time. A new question is asked at once. The same question of a newer world
 * waits, for longer the slower it was, so that an open page leaves the machine mostly idle, and gives
 * way to a new question. One that failed is asked again, ever more rarely.
 */
export class Loader {
  /** @type {AbortController | null} */
  #running = null;
  #wanted = { question: '', version: '' };
  #asked = { question: '', version: '' };
  #isRepeat = false;
  #restsUntil = 0;
  #failures = 0;
  #timer = 0;
  /** Settles when the load that is running has. */
  done = Promise.resolve();

  /**
   * @param {object} options
   * @param {(signal: AbortSignal) => Promise<void>} options.load
   * @param {(message: string) => void} options.fail
   * @param {(took: number) => number} options.rest In milliseconds.
   * @param {boolean} [options.cancels] A new question stops the old one, and does not wait for it.
   */
  constructor(options) {
    this.options = options;
  }

  /**
   * @param {unknown} question What `load` will read, or null for nothing.
   * @param {string} version Of the world.
   */
  want(question, version) {
    this.#wanted = { question: question === null ? '' : JSON.stringify(question), version };
    const givesWay = this.options.cancels || this.#isRepeat;
    if (givesWay && this.#wanted.question !== this.#asked.question) this.#running?.abort();
    this.#consider();
  }

  #consider() {
    clearTimeout(this.#timer);
    const { question, version } = this.#wanted;
    if (this.#running !== null) return;
    if (question === '') {
      this.#asked = this.#wanted;
    } else if (question !== this.#asked.question) {
      this.#failures = 0;
      this.done = this.#run();
    } else if (version !== this.#asked.version || this.#failures > 0) {
      this.#timer = setTimeout(
        () => (this.done = this.#run()),
        this.#restsUntil - performance.now(),
      );
    }
  }

  async #run() {
    const start = performance.now();
    const running = (this.#running = new AbortController());
    this.#isRepeat = this.#wanted.question === this.#asked.question;
    this.#asked = this.#wanted;
    try {
      await this.options.load(running.signal);
      this.#failures = 0;
    } catch (error) {
      this.#failures++;
      if (!running.signal.aborted) this.options.fail(messageOf(error));
    }
    if (running.signal.aborted) this.#asked = { question: '', version: '' };
    const penalty = Math.min(500 * (2 ** this.#failures - 1), 30000);
    this.#restsUntil = performance.now() + penalty + this.options.rest(performance.now() - start);
    this.#running = null;
    this.#consider();
  }
}
