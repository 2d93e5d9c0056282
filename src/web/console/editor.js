// Editing an object: a dry run, the difference that it would make, and only then the write.
// A draft outlives live updates and moves between views.

import { REF, attempt } from './api.js';
import { diffBlock } from './code.js';
import { diff, linesOf, merge } from './diff.js';
import { focus, h, redraw, valueOf } from './dom.js';
import { card, command, empty, faults, notice } from './parts.js';
import { toObject } from './routes.js';

const ARGUMENTS = '($yaml: String!, $namespace: String, $force: Boolean!)';
const COMMAND = `query${ARGUMENTS} { applyCommand(yaml: $yaml, namespace: $namespace, force: $force) }`;
const apply = (/** @type {boolean} */ dryRun) => `mutation${ARGUMENTS} {
  apply(yaml: $yaml, namespace: $namespace, force: $force, dryRun: ${dryRun}) {
    command
    objects { ref ${REF} yaml }
  }
}`;

/**
 * @typedef {{command: string, objects: {ref: Ref, yaml: string | null}[]}} Outcome
 *
 * @typedef {object} Review What became of one text.
 * @property {string} text
 * @property {boolean} force
 * @property {Outcome['objects'] | null} objects Null if it was refused.
 * @property {string | null} command
 * @property {Fault[]} errors
 *
 * @typedef {object} Draft
 * @property {string} base The object as it was when the edit began.
 * @property {string} text
 * @property {boolean} isBusy
 * @property {Review} [review]
 * @property {string} [applied] The command for what was written.
 */

/** @type {Map<string, Draft>} By the object's address. */
const drafts = new Map();

addEventListener('beforeunload', (event) => {
  if ([...drafts.values()].some((draft) => !draft.applied && draft.text !== draft.base)) event.preventDefault();
});

export function dropDrafts() {
  drafts.clear();
}

/**
 * @param {Ref} ref
 * @param {string} yaml
 */
export function editButton(ref, yaml) {
  const onclick = () => {
    drafts.set(toObject(ref), { base: yaml, text: yaml, isBusy: false });
    redraw();
    /** @type {HTMLTextAreaElement} */ (document.getElementById('draft')).setSelectionRange(0, 0);
    focus('draft');
  };
  return h('button', { type: 'button', id: 'edit', onclick }, 'Edit');
}

/**
 * @param {Draft} draft
 * @param {() => Promise<void>} work
 */
async function occupy(draft, work) {
  if (draft.isBusy) return;
  draft.isBusy = true;
  redraw();
  await work();
  draft.isBusy = false;
  redraw();
  focus('outcome');
}

/**
 * Without mutations nothing can be tried, so the text stands in for the API server's answer.
 * @param {Ref} ref
 * @param {Draft} draft
 * @param {{mutations: boolean, force: boolean}} options
 */
function tryOut(ref, draft, { mutations, force }) {
  return occupy(draft, async () => {
    const text = draft.text;
    const variables = { yaml: text, namespace: ref.namespace, force };
    /** @type {[Answer<{applyCommand: string}>, Answer<{apply: Outcome}> | null]} */
    const [spelled, tried] = await Promise.all([
      attempt(COMMAND, variables),
      mutations ? attempt(apply(true), variables) : null,
    ]);
    const { errors } = tried ?? spelled;
    const objects = errors.length ? null : (tried?.data.apply?.objects ?? [{ ref, yaml: text }]);
    draft.review = { text, force, objects, errors, command: spelled.data.applyCommand ?? null };
  });
}

/**
 * Writes exactly what was tried.
 * @param {Ref} ref
 * @param {Draft} draft
 * @param {Review} review
 */
function write(ref, draft, review) {
  return occupy(draft, async () => {
    /** @type {Answer<{apply: Outcome}>} */
    const { data, errors } = await attempt(apply(false), {
      yaml: review.text,
      namespace: ref.namespace,
      force: review.force,
    });
    if (data.apply && !errors.length) draft.applied = data.apply.command;
    else draft.review = { ...review, objects: null, errors };
  });
}

/**
 * @param {Ref} ref
 * @param {Draft} draft
 * @param {Review} review
 * @param {{mutations: boolean, yaml: string | null}} options
 */
function reviewCard(ref, draft, review, { mutations, yaml }) {
  const isStale = yaml !== draft.base;
  const { objects, errors, force } = review;
  const changes = (objects ?? [])
    .map((written) => {
      const isThis = toObject(written.ref) === toObject(ref);
      const lines = isThis
        ? diff(yaml ?? draft.base, written.yaml ?? '')
        : diff('', written.yaml ?? '').filter(({ sign }) => sign !== '-');
      return { ref: written.ref, isThis, lines };
    })
    .filter(({ lines }) => lines.some(({ sign }) => sign !== ' '));
  const mayForce = !force && !isStale && errors.some((fault) => fault.extensions?.code === 'CONFLICT');
  const actions = [
    mayForce &&
      h(
        'button',
        { key: 'force', type: 'button', onclick: () => tryOut(ref, draft, { mutations, force: true }) },
        'Dry run with force',
      ),
    mutations &&
      changes.length > 0 &&
      h(
        'button.primary',
        { key: 'apply', type: 'button', onclick: () => write(ref, draft, review) },
        force ? 'Apply with force' : 'Apply',
      ),
  ];
  return h(
    'div',
    { id: 'outcome', tabindex: -1 },
    card(
      mutations ? 'What the dry run would change' : 'Your changes',
      actions,
      errors.length > 0 &&
        h(
          'div.body',
          null,
          faults(errors),
          mayForce && h('p.muted', null, 'Force takes these fields over from whoever manages them now.'),
        ),
      changes.map(({ ref, isThis, lines }) => [
        !isThis &&
          h(
            'div.body',
            null,
            notice(
              'warn',
              `This writes another object: ${ref.kind} ${[ref.namespace, ref.name].filter(Boolean).join('/')}.`,
            ),
          ),
        diffBlock(lines),
      ]),
      objects &&
        !changes.length &&
        empty('Nothing would change.', mutations && ' An apply does not remove a field that somebody else manages.'),
      review.command && h('footer', null, command(review.command)),
    ),
  );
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
 * @param {{mutations: boolean, isKept: boolean}} options `isKept`: chandler repairs this object.
 * @returns {Child}
 */
export function editor(ref, yaml, { mutations, isKept }) {
  const draft = drafts.get(toObject(ref));
  if (!draft) return null;
  const close = () => {
    drafts.delete(toObject(ref));
    redraw();
    focus('edit');
  };
  if (draft.applied) {
    return h(
      'div',
      { id: 'outcome', tabindex: -1 },
      card(
        'Applied',
        h('button', { type: 'button', onclick: close }, 'Done'),
        h(
          'div.body',
          null,
          notice(
            'good',
            'The API server took the change. The console shows it once its event or the next resync arrives.',
          ),
        ),
        h('footer', null, command(draft.applied)),
      ),
    );
  }
  const isStale = yaml !== draft.base;
  const run = () => tryOut(ref, draft, { mutations, force: false });
  const oninput = (/** @type {Event} */ event) => {
    draft.text = valueOf(event.target);
    redraw();
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) run();
  };
  const notices = [
    isStale && staleNotice(draft, yaml),
    isKept &&
      notice('info', 'chandler keeps this object as it is claimed, and will undo a change to a field that it sets.'),
    !mutations && notice('info', 'Writing from the console is turned off. You get a kubectl command to run yourself.'),
  ].filter(Boolean);
  const rows = Math.min(28, linesOf(draft.text).length + 1);
  return [
    card(
      'Edit',
      [
        h('button', { key: 'discard', type: 'button', onclick: close }, 'Discard'),
        h(
          'button.primary',
          { key: 'try', type: 'button', title: 'Ctrl+Enter', 'aria-busy': String(draft.isBusy), onclick: run },
          mutations ? 'Dry run' : 'Review',
        ),
      ],
      notices.length > 0 && h('div.body', null, notices),
      h('textarea.code', {
        id: 'draft',
        'aria-label': 'YAML',
        spellcheck: 'false',
        wrap: 'off',
        rows,
        readonly: draft.isBusy,
        value: draft.text,
        oninput,
        onkeydown,
      }),
    ),
    draft.review?.text === draft.text && reviewCard(ref, draft, draft.review, { mutations, yaml }),
  ];
}
