// A dialog that goes to a page, a namespace or a kind by a part of its name.

import { attempt } from './api.js';
import { h, redraw, valueOf } from './dom.js';
import { empty, faults, icon } from './parts.js';
import { to, toKind, toNamespace } from './routes.js';

const QUERY = 'query($search: String) { namespaces(search: $search, first: 8) { items { name } } kinds { schema } }';

/** Each with the key that follows `g`. */
export const PAGES = [
  { key: 'o', text: 'Overview', path: [] },
  { key: 'n', text: 'Namespaces', path: ['namespaces'] },
  { key: 'r', text: 'Rules', path: ['rules'] },
  { key: 'm', text: 'Event mesh', path: ['mesh'] },
  { key: 'b', text: 'Objects', path: ['objects'] },
  { key: 'q', text: 'Query', path: ['query'] },
  { key: 'v', text: 'Verdicts', path: ['verdicts'] },
  { key: 'e', text: 'Effects', path: ['effects'] },
  { key: 't', text: 'Timeline', path: ['timeline'] },
];

/** @type {{text: string, sort: string, href: string}[]} */
let places = [];
/** @type {Fault[]} */
let errors = [];
let chosen = 0;
let latest = Promise.resolve();
let serial = 0;

const dialog = () => /** @type {HTMLDialogElement | null} */ (document.getElementById('jump'));

/** @param {string} typed */
async function search(typed) {
  const [mine, part] = [++serial, typed.trim().toLowerCase()];
  /** @type {Answer<{namespaces: Paged<{name: string}>, kinds: Kind[]}>} */
  const answer = part ? await attempt(QUERY, { search: part }) : { data: {}, errors: [] };
  if (mine !== serial) return;
  const { namespaces, kinds } = answer.data;
  places = [
    ...(namespaces?.items ?? []).map(({ name }) => ({ text: name, sort: 'Namespace', href: toNamespace(name) })),
    ...PAGES.filter(({ text }) => text.toLowerCase().includes(part)).map(({ text, path }) => ({
      text,
      sort: 'Page',
      href: to(path),
    })),
    ...(kinds ?? [])
      .filter(({ schema }) => schema.includes(part))
      .slice(0, 5)
      .map(({ schema }) => ({ text: schema, sort: 'Kind', href: toKind(schema) })),
  ];
  [chosen, errors] = [0, answer.errors];
  redraw();
}

export function openJump() {
  dialog()?.querySelector('form')?.reset();
  latest = search('');
  dialog()?.showModal();
}

/** @param {string} href */
function go(href) {
  dialog()?.close();
  location.assign(href);
}

export function jumpDialog() {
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
    latest = search(valueOf(event.target));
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
        placeholder: 'A namespace, a kind or a page',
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
