// Editing an object, as `kubectl edit` does: only what the user has changed is sent, for the version that they saw.

import { diffBlock } from './code.js';
import { diff, merge } from './diff.js';
import { focus, h, redraw } from './dom.js';
import { draftCard, drafts } from './drafts.js';
import { empty, notice } from './parts.js';
import { outcomeCard, refusals, tryOut, writeButton, writtenCard } from './review.js';
import { toObject, toRule } from './routes.js';

/** @typedef {import('./drafts.js').Draft} Draft */

/**
 * @param {Ref} ref
 * @param {string} yaml
 */
export function editButton(ref, yaml) {
  const onclick = () => {
    drafts.set(toObject(ref), { base: yaml, text: yaml });
    redraw();
    /** @type {HTMLTextAreaElement} */ (document.getElementById('draft')).setSelectionRange(0, 0);
    focus('draft');
  };
  return h('button', { type: 'button', id: 'edit', onclick }, 'Edit');
}

/** @param {PutBack[]} all */
function putBackNotice(all) {
  const row = (/** @type {PutBack} */ { field, planner }) =>
    h('li', null, h('code', null, field), ', by ', h('a', { href: toRule(planner) }, planner));
  const text = 'These fields will be put back, because a rule claims them. Change the rule instead.';
  return all.length > 0 && notice('warn', text, h('ul', null, all.map(row)));
}

/** @param {string | null | undefined} planner */
function takenNotice(planner) {
  const advice = '. To leave it with the rule, keep its chandler.dev label and annotations as they are.';
  return (
    planner && notice('warn', 'This takes the object away from ', h('a', { href: toRule(planner) }, planner), advice)
  );
}

/**
 * @param {Draft} draft
 * @param {import('./review.js').Review} review
 * @param {{mutations: boolean, isStale: boolean}} options
 */
function reviewCard(draft, review, { mutations, isStale }) {
  const { objects, errors, command } = review;
  const title = mutations ? 'What the dry run would change' : 'Your changes';
  const isConflict = errors.some((fault) => fault.extensions?.code === 'CONFLICT');
  if (isStale || isConflict) {
    const advice = isStale ? 'Take the change in, and try again.' : 'Try again when the console shows the change.';
    return outcomeCard(title, null, {
      notices: notice('warn', `This is out of date, because the object has changed. ${advice}`),
    });
  }
  if (errors.length) return outcomeCard(title, null, { notices: refusals(errors) });
  const lines = diff(draft.base, objects?.[0]?.yaml ?? review.text);
  const changes = lines.some(({ sign }) => sign !== ' ');
  return outcomeCard(title, mutations && changes && writeButton(draft, review, 'Apply'), {
    notices: [takenNotice(objects?.[0]?.takenFrom), putBackNotice(objects?.[0]?.putBack ?? [])],
    content: changes ? diffBlock(lines) : empty('Nothing would change.'),
    command,
  });
}

/**
 * @param {Draft} draft
 * @param {string | null} yaml
 */
function staleNotice(draft, yaml) {
  if (yaml === null) return notice('warn', 'The object is gone, or out of your sight. Your text is kept.');
  const merged = merge(draft.base, draft.text, yaml);
  const onclick = () => {
    Object.assign(draft, { base: yaml, text: merged ?? yaml, review: undefined });
    redraw();
    focus('draft');
  };
  return notice(
    'warn',
    `The object has changed since you began${merged ? '' : ', in lines that you changed too'}. `,
    h('button', { type: 'button', onclick }, merged ? 'Merge the change in' : 'Drop my edit and start again'),
  );
}

/**
 * What takes the place of the YAML while the object is being edited, and otherwise null.
 * @param {Ref} ref
 * @param {string | null} yaml As the object is now.
 * @param {{mutations: boolean, claimedBy: string[]}} options `claimedBy`: the rules that keep fields of the object.
 * @returns {Child}
 */
export function editor(ref, yaml, { mutations, claimedBy }) {
  const draft = drafts.get(toObject(ref));
  if (!draft) return null;
  const close = () => {
    drafts.delete(toObject(ref));
    redraw();
    focus('edit');
  };
  if (draft.written)
    return writtenCard('Applied', h('button', { type: 'button', onclick: close }, 'Done'), draft.written);
  const isStale = yaml !== draft.base;
  const run = () =>
    tryOut(
      draft,
      {
        name: 'edit',
        parameters: '$base: String!, $yaml: String!',
        args: 'base: $base, yaml: $yaml',
        variables: { base: draft.base, yaml: draft.text },
      },
      mutations,
    );
  const notices = [
    isStale && staleNotice(draft, yaml),
    claimedBy.length > 0 &&
      notice(
        'info',
        `Fields of this object are claimed by ${claimedBy.join(' and ')}. A change to one is put back, unless the rule’s mode leaves it to you.`,
        mutations && ' The dry run says which.',
      ),
  ];
  return [
    draftCard('Edit', draft, { mutations, notices, tryOut: run, discard: close }),
    yaml !== null && draft.review?.text === draft.text && reviewCard(draft, draft.review, { mutations, isStale }),
  ];
}
