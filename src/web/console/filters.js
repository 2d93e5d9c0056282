// The controls that choose a part of a list. Each is a parameter of the address, and shows what the rows were asked with.

import { h, valueOf } from './dom.js';
import { icon } from './parts.js';
import { shown, to, varied } from './routes.js';

/** @param {Paged<unknown>} page */
export function pager({ items, total, next, complete }) {
  const isFirst = !shown().params.after;
  if (isFirst && !next && (complete || !total)) return null;
  return h(
    'footer.pager',
    null,
    h('span', null, items.length, ' of ', total, !complete && ' known so far'),
    h(
      'div.actions',
      null,
      !isFirst && h('a.button', { key: 'first', href: varied({}) }, 'First page'),
      next && h('a.button', { key: 'next', href: varied({ after: next }) }, 'Next page'),
    ),
  );
}

let typing = 0;
/** Any other change of the address, as by Back, ends the wait for what was being typed. */
let typedAddress = '';
addEventListener('hashchange', (event) => {
  if (event.newURL !== typedAddress) clearTimeout(typing);
});

/**
 * A field for one parameter of the address. Half a name or selector would only be an error, so it waits for Enter.
 * @param {string} param
 * @param {string} label
 * @param {boolean} [isSearch] Any part will do, so it applies as it is typed.
 */
export function filter(param, label, isSearch = false) {
  const apply = (/** @type {Event} */ event) => {
    typedAddress = new URL(varied({ [param]: valueOf(event.target).trim() }), location.href).href;
    location.replace(typedAddress);
  };
  const oninput = (/** @type {Event} */ event) => {
    clearTimeout(typing);
    if (isSearch || !valueOf(event.target)) typing = setTimeout(apply, 200, event);
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === 'Enter') apply(event);
  };
  const value = shown().params[param] ?? '';
  return h(
    'label.filter',
    { key: param },
    icon('search'),
    h('input', {
      type: 'search',
      placeholder: label,
      'aria-label': label,
      spellcheck: 'false',
      autocomplete: 'off',
      value,
      oninput,
      onkeydown,
    }),
    !isSearch && h('kbd', null, 'Enter'),
  );
}

/**
 * Links that set one parameter of the address.
 * @param {string} param
 * @param {[string, string][]} options Values and texts.
 */
export function choice(param, options) {
  const chosen = shown().params[param] ?? '';
  return h(
    'div.choice',
    { key: param },
    options.map(([value, text]) =>
      h('a', { href: varied({ [param]: value }), 'aria-current': value === chosen && 'true' }, text),
    ),
  );
}

/**
 * @param {Paged<unknown>} page
 * @param {string} list The page that has all of them.
 * @param {Record<string, string | null>} params
 */
export function seeAll(page, list, params) {
  return page.next && h('a', { href: to([list], params) }, 'All ', page.total);
}

/**
 * A link for each of these parameters that is set, which takes it off.
 * @param {Record<string, string | undefined | false>} texts By parameter.
 */
export function chips(texts) {
  const chip = (/** @type {string} */ param, /** @type {string} */ text) =>
    h('a.button', { key: param, href: varied({ [param]: null }), title: 'Remove this filter' }, `${text} ×`);
  return Object.entries(texts).map(([param, text]) => text && chip(param, text));
}
