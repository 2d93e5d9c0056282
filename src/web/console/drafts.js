// The texts that are being written. A draft outlives live updates and moves between views.

import { focus, h, redraw, valueOf } from './dom.js';
import { linesOf } from './diff.js';
import { card, notice } from './parts.js';

/**
 * @typedef {object} Draft
 * @property {string} base The text that it began with.
 * @property {string} text
 * @property {boolean} [isBusy]
 * @property {boolean} [isDiscarding] The user has been asked whether it may go.
 * @property {import('./review.js').Review} [review]
 * @property {Outcome} [written]
 */

/** @type {Map<string, Draft>} By the address of their page. */
export const drafts = new Map();

addEventListener('beforeunload', (event) => {
  if ([...drafts.values()].some((draft) => !draft.written && draft.text !== draft.base)) event.preventDefault();
});

export function dropDrafts() {
  drafts.clear();
}

/**
 * Does one piece of work at a time, and then moves the focus to its outcome.
 * @param {{isBusy?: boolean}} state
 * @param {() => Promise<void>} work
 */
export async function occupy(state, work) {
  if (state.isBusy) return;
  state.isBusy = true;
  redraw();
  await work();
  state.isBusy = false;
  redraw();
  focus('outcome');
}

/**
 * @param {Draft} draft
 * @param {() => void} discard
 */
function discardQuestion(draft, discard) {
  const keep = () => {
    draft.isDiscarding = false;
    redraw();
    focus('draft');
  };
  return notice(
    'warn',
    'Discard your changes? ',
    h('button', { key: 'yes', type: 'button', onclick: discard }, 'Discard changes'),
    ' ',
    h('button', { id: 'keep', type: 'button', onclick: keep }, 'Keep editing'),
  );
}

/**
 * @param {string} title
 * @param {Draft} draft
 * @param {{mutations: boolean, notices: Child[], tryOut: () => void, discard: () => void}} parts
 */
export function draftCard(title, draft, { mutations, notices, tryOut, discard }) {
  const askToDiscard = () => {
    if (draft.text === draft.base) return discard();
    draft.isDiscarding = true;
    redraw();
    focus('keep');
  };
  const oninput = (/** @type {Event} */ event) => {
    draft.text = valueOf(event.target);
    redraw();
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) tryOut();
  };
  const all = [
    draft.isDiscarding && discardQuestion(draft, discard),
    ...notices,
    !mutations && notice('info', 'Writing from the console is turned off. You get a kubectl command to run yourself.'),
  ].filter(Boolean);
  return card(
    title,
    [
      h('button', { key: 'discard', type: 'button', onclick: askToDiscard }, 'Discard'),
      h(
        'button.primary',
        {
          key: 'try',
          type: 'button',
          title: 'Ctrl+Enter',
          'aria-busy': String(Boolean(draft.isBusy)),
          onclick: tryOut,
        },
        mutations ? 'Dry run' : 'Review',
      ),
    ],
    all.length > 0 && h('div.body', null, all),
    h('textarea.code', {
      id: 'draft',
      'aria-label': 'YAML',
      spellcheck: 'false',
      wrap: 'off',
      rows: Math.min(28, Math.max(10, linesOf(draft.text).length + 1)),
      readonly: draft.isBusy,
      value: draft.text,
      oninput,
      onkeydown,
    }),
  );
}
