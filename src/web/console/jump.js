// A dialog that goes to a page, or to what else the site can find, by a part of its name.

import { h, redraw, valueOf } from './dom.js';
import { empty, faults, icon } from './parts.js';
import { to } from './routes.js';

/** @typedef {Pick<Site<unknown>, 'find' | 'findable'>} Finder */

/** @type {Destination[]} */
let places = [];
/** @type {Fault[]} */
let errors = [];
let chosen = 0;
let latest = Promise.resolve();
let serial = 0;

const dialog = () => /** @type {HTMLDialogElement | null} */ (document.getElementById('jump'));

/**
 * @param {Site<unknown>['pages']} pages
 * @param {string} part
 * @returns {Destination[]}
 */
export function matchingPages(pages, part) {
  return pages
    .filter(({ text }) => text.toLowerCase().includes(part))
    .map(({ text, path }) => ({ text, sort: 'Page', href: to(path) }));
}

/**
 * @param {Finder} site
 * @param {string} typed
 */
async function search(site, typed) {
  const mine = ++serial;
  // An arrow key may come before the answer, which must not undo it.
  chosen = 0;
  const found = await site.find(typed.trim().toLowerCase());
  if (mine !== serial) return;
  ({ places, errors } = found);
  if (chosen >= places.length) chosen = 0;
  redraw();
}

/** @param {Finder} site */
export function openJump(site) {
  dialog()?.querySelector('form')?.reset();
  latest = search(site, '');
  dialog()?.showModal();
}

/** @param {string} href */
function go(href) {
  dialog()?.close();
  location.assign(href);
}

/** @param {Finder} site */
export function jumpDialog(site) {
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    // Enter may come before the answer for what was typed.
    await latest;
    if (places[chosen]) go(places[chosen].href);
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !places.length) return;
    event.preventDefault();
    chosen = (chosen + step + places.length) % places.length;
    redraw();
  };
  const oninput = (/** @type {Event} */ event) => {
    latest = search(site, valueOf(event.target));
  };
  const options = places.map(({ text, sort, href }, index) =>
    h(
      'li',
      { id: `place-${index}`, role: 'option', 'aria-selected': String(index === chosen), onclick: () => go(href) },
      text,
      h('span.muted', null, sort),
    ),
  );
  return h(
    'dialog',
    { id: 'jump', 'aria-label': 'Go to', closedby: 'any' },
    h(
      'form',
      { onsubmit },
      icon('search'),
      h('input', {
        role: 'combobox',
        'aria-label': 'Go to',
        'aria-expanded': 'true',
        'aria-controls': 'places',
        'aria-activedescendant': `place-${chosen}`,
        placeholder: site.findable.replace(/^a/, 'A'),
        autocomplete: 'off',
        spellcheck: 'false',
        oninput,
        onkeydown,
      }),
    ),
    faults(errors),
    h('ul', { id: 'places', role: 'listbox' }, options),
    !places.length && !errors.length && empty('Nothing matches.'),
  );
}
