// The pieces that views are made of.

import { h, redraw } from './dom.js';
import { toNamespace, toObject } from './routes.js';

/** @typedef {'good' | 'warn' | 'bad' | 'info' | 'plain'} Tone */

const ICONS = {
  good: 'M3 8.5l3.2 3.2L13 4.8',
  warn: 'M8 2.2l6.3 11H1.7zM8 6.5v3M8 11.4v.1',
  bad: 'M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8zM8 4.8v3.8M8 11v.1',
  info: 'M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8zM8 7.4v3.8M8 5v.1',
  plain: 'M4 8h8',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5L14 14',
  theme: 'M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 2v12M9.5 2.5v11M11 3v10M12.5 4.5v7',
  copy: 'M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1',
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  return h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: ICONS[name] }));
}

/** @param {number} size */
export function logo(size) {
  return h('img', { src: 'console/icon.svg', alt: '', width: size, height: size });
}

/**
 * @param {Tone} tone
 * @param {Child} text
 */
export function badge(tone, text) {
  return h('span.badge', { class: tone }, text);
}

/** @param {boolean | null} ready */
export function readiness(ready) {
  return ready !== null && (ready ? badge('good', 'Ready') : badge('warn', 'Not ready'));
}

/**
 * @param {Tone} tone
 * @param {Child[]} content
 */
export function notice(tone, ...content) {
  return h('div.notice', { class: tone, role: tone === 'bad' ? 'alert' : 'note' }, icon(tone), h('div', null, content));
}

/** @param {Fault[]} errors */
export function faults(errors) {
  const tones = new Map(errors.map(({ message, extensions }) => [message, extensions?.code === 'INCOMPLETE']));
  return [...tones].map(([message, isPassing]) => notice(isPassing ? 'warn' : 'bad', message));
}

/**
 * Whether the viewer may not see the field of that name in an answer.
 * @param {Fault[]} errors
 * @param {string} field
 */
export function isHidden(errors, field) {
  return errors.some((fault) => fault.path?.includes(field) && fault.extensions?.code === 'FORBIDDEN');
}

/**
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString('en')} ${number === 1 ? one : many}`;
}

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/**
 * A number that opens the list which it counts. Nought has none.
 * @param {number} number
 * @param {string} href
 * @param {Child} [text]
 */
export function countLink(number, href, text = number) {
  return number ? h('a', { href }, text) : h('span.muted', null, text);
}

/** @param {string | null} time */
export function ago(time) {
  const minutes = (Date.now() - Date.parse(time ?? '')) / 60_000;
  if (Number.isNaN(minutes)) return null;
  const units = /** @type {const} */ ([
    ['year', 525_600],
    ['day', 1440],
    ['hour', 60],
    ['minute', 1],
  ]);
  const [unit, size] = units.find(([, size]) => minutes >= size) ?? [];
  return h(
    'time',
    { datetime: time, title: time },
    unit && size ? `${count(Math.floor(minutes / size), unit)} ago` : 'just now',
  );
}

/**
 * @param {Ref} ref
 * @param {string | null} [home] A namespace that goes without saying.
 * @param {string} [base] The address of the console that has it, if that is another.
 */
export function refLink(ref, home, base = '') {
  const href = base + (ref.schema === 'namespaces/v1' ? toNamespace(ref.name) : toObject(ref));
  const place = ref.namespace && ref.namespace !== home ? `${ref.namespace}/` : '';
  return h('a.ref', { href }, h('span.kind', null, ref.kind), ' ', place + ref.name);
}

/**
 * @param {Resource} resource
 * @returns {Ref}
 */
export function refOf({ schema, kind, metadata }) {
  return { schema, kind, namespace: metadata.namespace, name: metadata.name };
}

/** @param {Record<string, string>} all */
export function labels(all) {
  const shown = Object.entries(all).filter(([key]) => key !== 'kubernetes.io/metadata.name');
  return (
    shown.length > 0 &&
    h(
      'ul.labels',
      { 'aria-label': 'Labels' },
      shown.map(([key, value]) => h('li', null, `${key}=${value}`)),
    )
  );
}

/**
 * @param {{title: Child, trail?: [string, string][], about?: Child, actions?: Child}} parts
 *   `trail` has texts and addresses.
 */
export function heading({ title, trail, about, actions }) {
  const crumbs = trail?.map(([text, href]) => h('a', { href }, text));
  return h(
    'header.heading',
    null,
    h(
      'div',
      null,
      crumbs && h('nav.trail', { 'aria-label': 'Breadcrumbs' }, crumbs),
      h('h1', { id: 'title', tabindex: -1 }, title),
      about && h('div.about', null, about),
    ),
    actions && h('div.actions', null, actions),
  );
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} content
 */
export function card(title, aside, ...content) {
  return h(
    'section.card',
    { key: title, 'aria-label': title },
    h('header', null, h('h2', null, title), aside && h('div.actions', null, aside)),
    content,
  );
}

/**
 * @param {string} href
 * @param {string} label
 * @param {number} number
 * @param {Child} detail
 * @param {string | false} [tone]
 */
export function tile(href, label, number, detail, tone) {
  return h(
    'div.tile',
    { key: label, class: tone },
    h('a', { href }, h('span', null, label), h('strong', null, number)),
    h('small', null, detail),
  );
}

/** @param {Child[]} text */
export function empty(...text) {
  return h('p.empty', null, text);
}

/**
 * @param {string[]} columns One that starts with # holds numbers.
 * @param {{key: string, cells: Child[]}[]} rows
 */
export function table(columns, rows) {
  const align = (/** @type {number} */ index) => (columns[index].startsWith('#') ? 'number' : null);
  const head = columns.map((text, index) => h('th', { class: align(index), scope: 'col' }, text.replace('#', '')));
  const body = rows.map(({ key, cells }) =>
    h(
      'tr',
      { key, 'data-row': true },
      cells.map((cell, index) => h('td', { class: align(index) }, cell)),
    ),
  );
  return h('div.scroll', null, h('table', null, h('thead', null, h('tr', null, head)), h('tbody', null, body)));
}

/**
 * Stands in for a list without items, which is only known to be empty if the mirror is complete.
 * @param {{complete: boolean}} page
 * @param {string} text
 */
export function nothing(page, text) {
  return empty(page.complete ? text : 'None are known yet. The mirror is incomplete, so there may be some.');
}

/** @type {{text: string, outcome: string} | null} */
let copied = null;

/**
 * @param {string} text
 * @param {string} what
 */
export function copyButton(text, what) {
  const onclick = async () => {
    const mine = { text, outcome: (await copy(text)) ? 'Copied' : 'Not copied' };
    copied = mine;
    redraw();
    setTimeout(() => {
      if (copied === mine) copied = null;
      redraw();
    }, 2000);
  };
  return h(
    'button.quiet',
    { type: 'button', title: `Copy ${what}`, 'aria-live': 'polite', onclick },
    icon('copy'),
    copied?.text === text ? copied.outcome : 'Copy',
  );
}

/** @param {string} text */
async function copy(text) {
  if (navigator.clipboard)
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
  // A page that came over plain HTTP has only the older way.
  const oncopy = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData('text/plain', text);
    event.preventDefault();
  };
  document.addEventListener('copy', oncopy, { once: true });
  const isDone = document.execCommand('copy');
  document.removeEventListener('copy', oncopy);
  return isDone;
}

/** @param {string} text */
export function command(text) {
  return h('div.command', null, h('pre', null, text), copyButton(text, 'the command'));
}
