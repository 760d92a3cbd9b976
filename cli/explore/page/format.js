// Numbers and times for people. The world's own values come as text, and never pass through here.

const GROUPED = new Intl.NumberFormat('en');
const BRIEF = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const COMPACT = new Intl.NumberFormat('en', { maximumSignificantDigits: 3, notation: 'compact' });

/** @param {number} count */
export function grouped(count) {
  return GROUPED.format(count);
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
export function counted(count, one, many = `${one}s`) {
  return `${grouped(count)} ${count === 1 ? one : many}`;
}

/** @param {number} number */
export function brief(number) {
  return (Math.abs(number) < 10000 ? BRIEF : COMPACT).format(number);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return '0';
  if (seconds < 0.9995e-3) return `${brief(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${brief(seconds * 1e3)} ms`;
  if (seconds < 120) return `${brief(seconds)} s`;
  if (seconds < 7200) return `${brief(seconds / 60)} min`;
  return seconds < 172800 ? `${brief(seconds / 3600)} h` : `${brief(seconds / 86400)} days`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return bytes === 0
    ? '0'
    : `${brief(bytes / 1000 ** power)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

/**
 * The least of 1, 2 and 5 times a power of ten that is at least `least`.
 * @param {number} least
 */
export function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((step) => step * power >= least) ?? 10);
}

/** @param {number} time In microseconds since 1970. It is shown in UTC, as the shell does. */
export function dateAndTime(time) {
  return new Date(Math.floor(time / 1000)).toISOString().replace('T', ' ').slice(0, -1);
}

/** @param {number} time */
export function clock(time) {
  return dateAndTime(time).slice(11, 19);
}

/**
 * Gives microseconds since 1970, or NaN. With no zone, the time is in UTC.
 * @param {string} text
 */
export function parseTime(text) {
  const parts =
    /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d)?)(?:\.(\d{1,6}))?\s*(Z|[+-]\d\d:\d\d)?$/.exec(
      text.trim(),
    );
  if (parts === null) return NaN;
  const [, day, time, fraction = '', zone = 'Z'] = parts;
  return Date.parse(`${day}T${time}${zone}`) * 1000 + Number(fraction.padEnd(6, '0'));
}
