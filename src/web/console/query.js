// A place to try queries. A link fills the fields in, and never runs anything: it might hold a mutation.

import { ask, attempt } from './api.js';
import { jsonBlock } from './code.js';
import { h, redraw, valueOf } from './dom.js';
import { EXAMPLES } from './examples.js';
import { subscribe } from './live.js';
import { card, copyButton, count, empty, heading } from './parts.js';
import { to } from './routes.js';

/**
 * @typedef {{kind: string, name: string | null, ofType?: TypeRef | null}} TypeRef
 * @typedef {{name: string, type: TypeRef, defaultValue: string | null}} Argument
 * @typedef {{name: string, description: string | null, type: TypeRef, args: Argument[]}} Field
 * @typedef {{name: string, fields: Field[] | null, enumValues: {name: string}[] | null}} Type
 */

const TYPE = '{ kind name ofType { kind name ofType { kind name ofType { kind name } } } }';
const SCHEMA = `{
  __schema {
    types { name enumValues { name } fields { name description type ${TYPE} args { name defaultValue type ${TYPE} } } }
  }
}`;
const ROOTS = ['Query', 'Mutation', 'Subscription'];
const MAX_MESSAGES = 100;

function blank() {
  return {
    text: Object.values(EXAMPLES)[0],
    variables: '',
    /** The address that was last read or written. Another one is a link that was followed. */
    address: '',
    /** @type {{value: unknown, note: string} | null} */
    result: null,
    /** @type {(() => void) | null} Ends what is running. */
    stop: null,
  };
}

let pad = blank();
/** @type {Type[] | undefined} */
let types;

export function dropQuery() {
  pad.stop?.();
  pad = blank();
}

addEventListener('hashchange', () => pad.stop?.());

/**
 * @param {unknown} value
 * @param {string} note
 */
function show(value, note) {
  pad.result = { value, note };
  redraw();
}

/** @param {Record<string, unknown>} variables */
function watch(variables) {
  /** @type {unknown[]} */
  let messages = [];
  const end = (/** @type {string} */ cause) => {
    pad.stop = null;
    show(messages, cause);
  };
  let frame = 0;
  const stop = subscribe(
    { query: pad.text, variables },
    (payload) => {
      messages = [payload, ...messages.slice(0, MAX_MESSAGES - 1)];
      pad.result = { value: messages, note: `Watching, newest of ${count(messages.length, 'message')} first` };
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(redraw);
    },
    end,
  );
  pad.stop = () => {
    stop();
    end('Stopped');
  };
  show(messages, 'Watching');
}

async function run() {
  pad.stop?.();
  pad.address = to(['query'], { q: pad.text, variables: pad.variables });
  const operation = /^\w*/.exec(pad.text.replace(/#.*/g, '').trim())?.[0];
  // What a mutation carries, such as a Secret, does not belong in the browser's history.
  if (/\bmutation\b/.test(pad.text)) pad.address = to(['query']);
  history.replaceState(null, '', pad.address);
  let variables;
  try {
    variables = JSON.parse(pad.variables.trim() || '{}');
  } catch (error) {
    return show(
      { errors: [{ message: `The variables are not JSON: ${/** @type {Error} */ (error).message}` }] },
      'Not sent',
    );
  }
  if (operation === 'subscription') return watch(variables);
  const [started, mine] = [performance.now(), pad];
  const waiting = { value: pad.result?.value ?? null, note: 'Running…' };
  pad.result = waiting;
  redraw();
  const { data, errors } = await attempt(pad.text, variables);
  if (mine !== pad || pad.result !== waiting) return;
  const took = `${Math.round(performance.now() - started)} ms`;
  show(errors.length ? { errors, data } : { data }, errors.length ? `${count(errors.length, 'error')}, ${took}` : took);
}

/**
 * @param {TypeRef | null | undefined} type
 * @returns {string}
 */
function spell(type) {
  if (type?.kind === 'NON_NULL') return `${spell(type.ofType)}!`;
  return type?.kind === 'LIST' ? `[${spell(type.ofType)}]` : (type?.name ?? '');
}

/** @param {Argument} argument */
function spellArgument({ name, type, defaultValue }) {
  return `${name}: ${spell(type)}${defaultValue ? ` = ${defaultValue}` : ''}`;
}

/** @param {Type[]} all */
function reference(all) {
  const field = (/** @type {Field} */ { name, description, type, args }) =>
    h(
      'li',
      null,
      h(
        'code',
        null,
        h('span.key', null, name),
        args.length > 0 && h('span.muted', null, `(${args.map(spellArgument).join(', ')})`),
        `: ${spell(type)}`,
      ),
      description && h('p', null, description),
    );
  const rank = (/** @type {Type} */ { name }) => (ROOTS.includes(name) ? ROOTS.indexOf(name) : ROOTS.length);
  const shown = all.filter((type) => !type.name.startsWith('__') && (type.fields || type.enumValues));
  return h(
    'div.schema',
    null,
    shown
      .sort((one, other) => rank(one) - rank(other))
      .map(({ name, fields, enumValues }) =>
        h(
          'details',
          { key: name },
          h('summary', null, name),
          h(
            'ul',
            null,
            fields?.map(field),
            enumValues?.map((value) => h('li', null, h('code', null, value.name))),
          ),
        ),
      ),
  );
}

/**
 * @param {'text' | 'variables'} name
 * @param {Props} props
 */
function field(name, props) {
  const oninput = (/** @type {Event} */ event) => {
    pad[name] = valueOf(event.target);
    redraw();
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) run();
  };
  return h('textarea.code', {
    id: name,
    spellcheck: 'false',
    wrap: 'off',
    value: pad[name],
    oninput,
    onkeydown,
    ...props,
  });
}

/** @type {View} */
export async function query({ path, params }, signal) {
  const address = to(path, params);
  if (params.q && address !== pad.address) {
    if (document.activeElement instanceof HTMLTextAreaElement) document.activeElement.blur();
    Object.assign(pad, { text: params.q, variables: params.variables ?? '', address, result: null });
  }
  /** @type {Answer<{__schema: {types: Type[]}}> | null} */
  const answer = types ? null : await ask(SCHEMA, {}, signal);
  types ??= answer?.data.__schema?.types;
  const example = (/** @type {[string, string]} */ [title, text]) => {
    const onclick = () => {
      Object.assign(pad, { text, variables: '' });
      run();
    };
    return h('button', { type: 'button', onclick }, title);
  };
  const draw = () => [
    heading({
      title: 'Query',
      about: h(
        'span',
        null,
        'Everything in the console comes from ',
        h('code', null, '/graphql'),
        '. Ask it yourself.',
      ),
    }),
    h('div.tools', { role: 'group', 'aria-label': 'Examples' }, Object.entries(EXAMPLES).map(example)),
    h(
      'div.columns.even',
      null,
      h(
        'div.stack',
        null,
        card(
          'Request',
          [
            pad.stop && h('button', { key: 'stop', type: 'button', onclick: pad.stop }, 'Stop'),
            h('button.primary', { key: 'run', type: 'button', title: 'Ctrl+Enter', onclick: run }, 'Run'),
          ],
          field('text', { 'aria-label': 'Query', rows: 16 }),
          field('variables', { 'aria-label': 'Variables', placeholder: 'Variables, as JSON', rows: 2 }),
        ),
        types && card('Schema', null, reference(types)),
      ),
      h(
        'div.stack',
        null,
        card(
          'Answer',
          pad.result && [
            h('span.muted', { role: 'status' }, pad.result.note),
            copyButton(JSON.stringify(pad.result.value, null, 2), 'the answer'),
          ],
          pad.result ? jsonBlock(pad.result.value) : empty('Run a query with Ctrl+Enter, or pick an example.'),
        ),
      ),
    ),
  ];
  return { title: 'Query', errors: answer?.errors, draw };
}
