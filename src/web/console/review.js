// A write in two steps: a dry run with what it would change, and only then the write of exactly what was tried.

import { REF, attempt } from './api.js';
import { h } from './dom.js';
import { occupy } from './drafts.js';
import { card, command, faults, notice } from './parts.js';

/**
 * @typedef {object} Operation A mutation, and the query that spells its kubectl command.
 * @property {'edit' | 'create'} name
 * @property {string} parameters As GraphQL declares them.
 * @property {string} args
 * @property {Record<string, unknown>} variables
 *
 * @typedef {object} Review What became of one text.
 * @property {string} text
 * @property {Operation} operation
 * @property {Outcome['objects'] | null} objects Null if it was refused, or could not be tried.
 * @property {string | null} command
 * @property {Fault[]} errors
 */

/**
 * @param {Operation} operation
 * @param {boolean} dryRun
 * @returns {Promise<Answer<{outcome: Outcome}>>}
 */
function send({ name, parameters, args, variables }, dryRun) {
  const fields = `command objects { ref ${REF} yaml takenFrom putBack { field planner } }`;
  return attempt(`mutation(${parameters}) { outcome: ${name}(${args}, dryRun: ${dryRun}) { ${fields} } }`, variables);
}

/**
 * @param {import('./drafts.js').Draft} draft
 * @param {Operation} operation For the draft's text as it is now.
 * @param {boolean} mutations Without them nothing can be tried, and there is only the command.
 */
export function tryOut(draft, operation, mutations) {
  return occupy(draft, async () => {
    const { text } = draft;
    const { name, parameters, args, variables } = operation;
    /** @type {[Answer<{command: string}>, Answer<{outcome: Outcome}> | null]} */
    const [spelled, tried] = await Promise.all([
      attempt(`query(${parameters}) { command: ${name}Command(${args}) }`, variables),
      mutations ? send(operation, true) : null,
    ]);
    const objects = tried?.data.outcome?.objects ?? null;
    const { errors } = tried ?? spelled;
    draft.review = { text, operation, objects, errors, command: spelled.data.command ?? null };
  });
}

/**
 * @param {import('./drafts.js').Draft} draft
 * @param {Review} review
 * @param {string} text
 */
export function writeButton(draft, review, text) {
  const onclick = () =>
    occupy(draft, async () => {
      const { data, errors } = await send(review.operation, false);
      if (data.outcome) draft.written = data.outcome;
      else draft.review = { ...review, objects: null, errors };
    });
  return h('button.primary', { key: 'write', type: 'button', onclick }, text);
}

/**
 * What the API server has refused, field by field where it says which.
 * @param {Fault[]} errors
 */
export function refusals(errors) {
  const fields = errors.flatMap((fault) => fault.extensions?.fields ?? []);
  const row = (/** @type {FieldFault} */ { field, message }) => h('li', null, h('code', null, field), ' ', message);
  return [
    fields.length > 0 && notice('bad', 'The API server refuses these fields.', h('ul', null, fields.map(row))),
    faults(errors.filter((fault) => !fault.extensions?.fields)),
  ];
}

/**
 * @param {string} title
 * @param {Child} actions
 * @param {{notices: Child, content?: Child, command?: string | null}} parts
 */
export function outcomeCard(title, actions, { notices, content, command: text }) {
  const body = h('div.body', null, notices);
  return h(
    'div',
    { id: 'outcome', tabindex: -1 },
    card(title, actions, body.children.length > 0 && body, content, text && h('footer', null, command(text))),
  );
}

/**
 * @param {string} title
 * @param {Child} actions
 * @param {Outcome} outcome
 */
export function writtenCard(title, actions, outcome) {
  const text = 'The API server took the change. The console shows it once its event or the next resync arrives.';
  return outcomeCard(title, actions, { notices: notice('good', text), command: outcome.command });
}
