// Deleting an object: what follows from it, a dry run, and its name typed out.

import { REF, attempt } from './api.js';
import { focus, h, redraw, valueOf } from './dom.js';
import { occupy } from './drafts.js';
import { count, notice, refLink, refOf } from './parts.js';
import { outcomeCard, refusals, writtenCard } from './review.js';
import { toObject } from './routes.js';

const NAMED = '$schema: String!, $name: String!, $namespace: String';
const CONSEQUENCES = `query(${NAMED}) {
  object: genericGet(schema: $schema, name: $name, namespace: $namespace) {
    deletion { command comeback releasedCount deletedCount hasHiddenTargets released { target ${REF} action } }
  }
}`;
const DELETE = `mutation(${NAMED}, $uid: String, $dryRun: Boolean!) {
  outcome: delete(schema: $schema, name: $name, namespace: $namespace, uid: $uid, dryRun: $dryRun) { command }
}`;

const COMEBACKS = {
  AS_CLAIMED: 'chandler will create it again, as it is claimed. Whatever else it holds is lost.',
  WITH_NEW_VALUES:
    'chandler will create it again with new generated values, and whatever expects the old ones will fail.',
  NEVER: 'chandler has made it once, and will not make it again.',
};
/** @type {Record<string, string | undefined>} What Kubernetes deletes with an object, by its schema. */
const CONTENTS = {
  'namespaces/v1': 'everything in this namespace',
  'customresourcedefinitions.apiextensions.k8s.io/v1': 'every object of this kind',
};
/** @type {Record<string, string | undefined>} */
const ACTIONS = { delete: 'is deleted', keep: 'stays, without chandler’s marks', unpatch: 'loses the rule’s fields' };

/**
 * @typedef {object} Attempt
 * @property {string | null} uid Of the object that it was begun for.
 * @property {string} typed
 * @property {Fault[]} errors
 * @property {boolean} [isBusy]
 * @property {boolean} [hasPassedDryRun]
 * @property {Deletion} [deletion]
 * @property {Outcome} [written]
 */

/** @type {Map<string, Attempt>} By the object's address. */
const attempts = new Map();

export function dropDeletions() {
  attempts.clear();
}

// What follows from a deletion is true of the moment at which it was asked.
addEventListener('hashchange', dropDeletions);

/**
 * @param {Resource} object
 * @param {boolean} mutations
 */
export function deleteButton(object, mutations) {
  const ref = refOf(object);
  const onclick = () => {
    /** @type {Attempt} */
    const state = { uid: object.metadata.uid, typed: '', errors: [] };
    attempts.set(toObject(ref), state);
    occupy(state, async () => {
      /** @type {[Answer<{object: {deletion: Deletion}}>, Answer<{outcome: Outcome}> | null]} */
      const [asked, tried] = await Promise.all([
        attempt(CONSEQUENCES, { ...ref }),
        mutations ? attempt(DELETE, { ...ref, uid: state.uid, dryRun: true }) : null,
      ]);
      state.deletion = asked.data.object?.deletion;
      state.errors = [...asked.errors, ...(tried?.errors ?? [])];
      state.hasPassedDryRun = Boolean(tried?.data.outcome && state.deletion);
    });
  };
  return h('button', { key: 'delete', type: 'button', id: 'delete', onclick }, 'Delete…');
}

/**
 * @param {Resource} object
 * @param {Deletion} deletion
 * @param {Status} status
 */
function consequences(object, { comeback, released, releasedCount, deletedCount, hasHiddenTargets }, status) {
  const home = object.metadata.namespace;
  const contents = CONTENTS[object.schema] ?? (object.dependents?.length ? 'its dependents' : null);
  const row = (/** @type {Deletion['released'][0]} */ { target, action }) =>
    h('li', null, refLink(target, home), ' ', ACTIONS[action]);
  const writes = status.access === 'write' && !status.paused;
  // The answer has the object's own targets, and not those of the subjects that go with it.
  const uncounted =
    writes &&
    contents &&
    ' chandler then releases any targets that it made for those, wherever they are. They are not counted here.';
  const isQuiet = !comeback && !releasedCount && !hasHiddenTargets && !uncounted;
  return [
    contents && notice('warn', `Kubernetes deletes ${contents} with it.`, uncounted),
    comeback && notice('warn', COMEBACKS[comeback]),
    releasedCount > 0 &&
      notice(
        'warn',
        `chandler will release ${count(releasedCount, 'target')} that it made for this, and delete ${deletedCount} of them.`,
        h('ul', null, released.map(row), releasedCount > released.length && h('li', null, 'and more')),
      ),
    hasHiddenTargets && notice('warn', 'chandler will also release targets that are hidden from you.'),
    isQuiet &&
      notice(
        'info',
        writes
          ? 'chandler will neither put it back nor release a target on its account. Rules that read it are planned again.'
          : 'chandler writes nothing now, so it will do nothing in turn.',
      ),
  ];
}

/**
 * @param {Ref} ref
 * @param {Attempt} state
 */
function confirmation(ref, state) {
  const isNamed = state.typed.trim() === ref.name;
  const oninput = (/** @type {Event} */ event) => {
    state.typed = valueOf(event.target);
    redraw();
  };
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (!isNamed) return;
    occupy(state, async () => {
      /** @type {Answer<{outcome: Outcome}>} */
      const { data, errors } = await attempt(DELETE, { ...ref, uid: state.uid, dryRun: false });
      Object.assign(state, { written: data.outcome, errors, hasPassedDryRun: false });
    });
  };
  const field = h('input', { id: 'name', autocomplete: 'off', spellcheck: 'false', value: state.typed, oninput });
  return h(
    'form.tools',
    { onsubmit },
    h(
      'label',
      { for: 'name' },
      'The dry run has passed. Type its name, ',
      h('code', null, ref.name),
      ', to delete it.',
    ),
    field,
    h('button.danger', { disabled: !isNamed }, 'Delete'),
  );
}

/**
 * The card of a deletion that is under way, if there is one.
 * @param {Ref} ref
 * @param {Resource | null | undefined} object As it is now.
 * @param {Status} status
 */
export function deletionCard(ref, object, status) {
  const state = attempts.get(toObject(ref));
  if (!state) return null;
  const close = () => {
    attempts.delete(toObject(ref));
    redraw();
    focus('delete');
  };
  const closeButton = (/** @type {string} */ text) =>
    h('button', { id: 'close', type: 'button', onclick: close }, text);
  if (state.written) return writtenCard('Deleted', closeButton('Done'), state.written);
  const title = `Delete ${ref.kind} ${ref.name}`;
  if (!object || object.metadata.uid !== state.uid) {
    const text = 'This is out of date, because the object has gone or has been replaced.';
    return outcomeCard(title, closeButton('Cancel'), { notices: notice('warn', text) });
  }
  return outcomeCard(title, closeButton('Cancel'), {
    notices: [
      refusals(state.errors),
      state.deletion && consequences(object, state.deletion, status),
      !status.mutations && notice('info', 'Writing from the console is turned off. You can run the command yourself.'),
      state.hasPassedDryRun && confirmation(ref, state),
    ],
    command: state.deletion?.command,
  });
}
