// Where the reader was on each page of the history, so that Back and Forward return there.

/** @typedef {{scroll: number, href: string | null}} Place `href` is that of the link that had the focus. */

/** @type {Map<string, Place>} By the id that each entry of the history has as its state. */
const places = new Map();
let entries = 0;
let entry = markEntry();
/** @type {Place | undefined} */
let awaited;

history.scrollRestoration = 'manual';

function markEntry() {
  if (typeof history.state !== 'string') history.replaceState(`${performance.timeOrigin} ${++entries}`, '');
  return String(history.state);
}

/** To be called when the address has changed, and the former page is still on the screen. */
export function leave() {
  if (!awaited) places.set(entry, { scroll: scrollY, href: document.activeElement?.getAttribute('href') ?? null });
  entry = markEntry();
  awaited = places.get(entry);
}

/** Whether the page that is loading was reached by Back or Forward. */
export function isReturning() {
  return awaited !== undefined;
}

/** Returns to the place, once its page has been drawn. */
export function restore() {
  const links = [...document.querySelectorAll('main a')];
  const link = links.find((each) => each.getAttribute('href') === awaited?.href) ?? document.getElementById('title');
  /** @type {HTMLElement | null} */ (link)?.focus({ preventScroll: true });
  scrollTo(0, awaited?.scroll ?? 0);
  awaited = undefined;
}
