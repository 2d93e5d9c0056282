// Keyboard shortcuts, and the dialog that lists them. Everything can also be reached with Tab.

import { h } from './dom.js';
import { openJump } from './jump.js';
import { to } from './routes.js';

/** @typedef {Pick<Site<unknown>, 'find' | 'findable' | 'pages' | 'keys'>} Keyed */

/** @param {Keyed} site */
function help({ findable, pages, keys }) {
  return [
    ['/', `Go to ${findable}`],
    ...pages.map(({ key, text }) => [`g ${key}`, text]),
    ['j k', 'Next and previous row'],
    ['f', 'Filter this list'],
    ...keys,
    ['Esc', 'Leave a field, or close'],
    ['?', 'This list'],
  ];
}

export function openHelp() {
  /** @type {HTMLDialogElement | null} */ (document.getElementById('help'))?.showModal();
}

/** @param {Keyed} site */
export function helpDialog(site) {
  const row = (/** @type {string[]} */ [keys, text]) =>
    h(
      'div',
      null,
      h('dt', null, text),
      h(
        'dd',
        null,
        keys.split(' ').map((key) => h('kbd', null, key)),
      ),
    );
  return h(
    'dialog',
    { id: 'help', 'aria-label': 'Keyboard shortcuts', closedby: 'any' },
    h('form', { method: 'dialog' }, h('h2', null, 'Keyboard shortcuts'), h('button', null, 'Close')),
    h('dl', null, help(site).map(row)),
  );
}

/** @param {number} step */
function moveRow(step) {
  const rows = [...document.querySelectorAll('main [data-row]')];
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  rows[at < 0 ? 0 : at + step]?.querySelector('a')?.focus();
}

/** @type {Record<string, ((site: Keyed) => void) | undefined>} */
const ACTIONS = {
  '/': openJump,
  '?': openHelp,
  j: () => moveRow(1),
  k: () => moveRow(-1),
  f: () => /** @type {HTMLElement | null} */ (document.querySelector('.filter input'))?.focus(),
  e: () => document.getElementById('edit')?.click(),
  Escape: () => document.getElementById('close')?.click(),
};

let previous = '';

/**
 * @param {Keyed} site
 * @param {KeyboardEvent} event
 */
export function onKey(site, event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || document.querySelector('dialog[open]'))
    return;
  if (target.matches('input, textarea') && target.checkVisibility()) {
    if (event.key === 'Escape') target.blur();
    return;
  }
  const page = previous === 'g' && site.pages.find(({ key }) => key === event.key);
  const action = page ? () => location.assign(to(page.path)) : ACTIONS[event.key];
  previous = event.key;
  if (!action) return;
  event.preventDefault();
  action(site);
}
