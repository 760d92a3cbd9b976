// The slider that takes the whole page back in time.

import { find, h, show } from './dom.js';
import { dateAndTime, duration, parseTime } from './format.js';
import { messageOf } from './requests.js';
import { adjust, go, view } from './view.js';
import { world } from './world.js';

const SECOND = 1e6;
const slider = find('time-slider', HTMLInputElement);
const text = find('time-text', HTMLInputElement);
const liveButton = find('time-live', HTMLButtonElement);

/** The ends stay where they are under the pointer. */
let isDragging = false;

/** @param {number} time One that the present has not reached is the present. */
function momentOf(time) {
  if (world.live === null || time >= world.live.time) return { at: '' };
  return { at: String(Math.max(Math.round(time), world.live.oldestTime, 1)) };
}

/** @param {number} seconds */
export function stepTime(seconds) {
  if (world.live?.keepsHistory)
    adjust(momentOf((Number(view.at) || world.live.time) + seconds * SECOND));
}

/** @param {State} live */
function adviceOf({ historyError, path }) {
  if (historyError !== null) return `The past cannot be shown: ${messageOf(historyError)}`;
  const word = /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  return [
    'History is not kept. To scroll back in time, call ',
    h('code', {}, 'orr_set_retention()'),
    ' in the server, or stop it and run ',
    h('code', {}, `orrery --write ${word} -c 'retain 1h'`),
  ];
}

export function updateTimeline() {
  const { live } = world;
  const hasSlider = live !== null && live.keepsHistory;
  find('timeline', HTMLElement).hidden = !hasSlider;
  find('no-history', HTMLElement).hidden = live === null || hasSlider;
  if (live === null) return;
  if (!hasSlider) return show(find('no-history', HTMLElement), adviceOf(live));
  const time = Math.min(Math.max(Number(view.at), 0), Number.MAX_SAFE_INTEGER) || live.time;
  if (!isDragging) {
    slider.min = String(live.oldestTime);
    slider.max = String(live.time);
    slider.value = String(time);
  }
  slider.ariaValueText = view.at === '' ? 'live' : dateAndTime(time);
  if (document.activeElement !== text) text.value = dateAndTime(time);
  show(
    find('time-oldest', HTMLElement),
    `${duration(Math.round(Math.max(live.time - live.oldestTime, 0) / SECOND)).replace(/^0$/, '0 s')} of history`,
  );
  liveButton.classList.toggle('primary', view.at !== '');
  liveButton.ariaPressed = String(view.at === '');
}

slider.addEventListener('pointerdown', () => (isDragging = true));
for (const kind of ['pointerup', 'pointercancel'])
  addEventListener(kind, () => (isDragging = false));
slider.addEventListener('input', () =>
  adjust(slider.value === slider.max ? { at: '' } : momentOf(slider.valueAsNumber)),
);
slider.addEventListener('keydown', (event) => {
  const steps = {
    ArrowLeft: -1,
    ArrowDown: -1,
    ArrowRight: 1,
    ArrowUp: 1,
    PageDown: -60,
    PageUp: 60,
    Home: -Infinity,
    End: Infinity,
  };
  const [, seconds] = Object.entries(steps).find(([key]) => key === event.key) ?? [];
  if (seconds === undefined) return;
  event.preventDefault();
  stepTime(event.shiftKey ? seconds / 10 : seconds);
});
text.addEventListener('change', () => {
  // Times are shown to the millisecond, so such a one takes in all that is shown with it.
  const typed = parseTime(text.value);
  const time = typed % 1000 === 0 && typed > 0 ? typed + 999 : typed;
  text.setCustomValidity(time > 0 ? '' : 'Write a time like 2026-03-01 18:30:00.250');
  if (text.reportValidity()) go({ at: time >= (world.live?.time ?? 0) ? '' : String(time) });
});
find('time-back', HTMLElement).addEventListener('click', () => stepTime(-1));
find('time-on', HTMLElement).addEventListener('click', () => stepTime(1));
liveButton.addEventListener('click', () => go({ at: '' }));
