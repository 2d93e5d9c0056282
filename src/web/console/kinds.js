// The kinds that are mirrored, and the objects of one.

import { PAGED, PAGE_SIZE, ask } from './api.js';
import { createLink } from './create.js';
import { h } from './dom.js';
import { chips, choice, filter } from './filters.js';
import { listing } from './lists.js';
import { ago, badge, card, count, countLink, heading, nothing, readiness, refOf, table } from './parts.js';
import { to, toKind, toNamespace, toObject } from './routes.js';

const KINDS = '{ kinds { schema state message needsAttention count } }';

const OBJECTS = `query($schema: String!, $namespace: String, $labels: String, $ready: Boolean, $sortBy: String, $after: String) {
  page: genericPage(
    schema: $schema, namespace: $namespace, labelSelector: $labels, ready: $ready, sortBy: $sortBy, partial: true,
    first: ${PAGE_SIZE}, after: $after
  ) {
    ${PAGED}
    items { schema kind ready metadata { name namespace creationTimestamp deletionTimestamp } }
  }
  kinds { schema state }
}`;

const NOT_READY = '{ summary { complete kinds { schema kind notReady } } }';
/** How many objects of each kind the page of all that is not ready has. */
const NOT_READY_PER_KIND = 20;

/** @type {Record<KindState, [import('./parts.js').Tone, string]>} */
const STATES = {
  COMPLETE: ['good', 'Complete'],
  OWN_ONLY: ['info', 'chandler’s own'],
  INCOMPLETE: ['warn', 'Incomplete'],
  NOT_INSTALLED: ['plain', 'Not installed'],
  FORBIDDEN: ['warn', 'Forbidden'],
  FAILED: ['bad', 'Failed'],
};

/** @param {Kind[]} kinds */
function kindTable(kinds) {
  return table(
    ['Kind', 'Group and version', 'Mirror', '#Objects'],
    kinds.map(({ schema, state, message, needsAttention, count }) => {
      const [, resource, group] = /^([^./]*).(.*)$/.exec(schema) ?? [];
      const [tone, text] = STATES[state];
      return {
        key: schema,
        cells: [
          h('a.ref', { href: toKind(schema) }, resource),
          h('span.muted', null, group),
          [
            badge(needsAttention ? 'bad' : tone, text),
            state !== 'NOT_INSTALLED' && message && h('p.muted', null, message),
          ],
          count !== null && countLink(count, toKind(schema)),
        ],
      };
    }),
  );
}

/** @type {View} */
export async function kinds(_, signal) {
  /** @type {Answer<{kinds: Kind[]}>} */
  const answer = await ask(KINDS, {}, signal);
  const all = (answer.data.kinds ?? []).toSorted((one, other) => one.schema.localeCompare(other.schema));
  const inUse = all.filter((kind) => kind.count || kind.needsAttention);
  const rest = all.filter((kind) => !inUse.includes(kind));
  const draw = () => [
    heading({
      title: 'Objects',
      about: h(
        'span',
        null,
        'The kinds that chandler mirrors. ',
        h('code', null, 'query.kinds'),
        ' in its config adds more.',
      ),
      actions: createLink({}),
    }),
    inUse.length > 0 && card('In use', null, kindTable(inUse)),
    rest.length > 0 && card('With nothing to show', null, kindTable(rest)),
  ];
  // Each row says why its kind has no count.
  return { title: 'Objects', errors: answer.errors.filter((fault) => fault.path?.at(-1) !== 'count'), draw };
}

/** @param {Resource[]} resources */
function objectTable(resources) {
  const row = (/** @type {Resource} */ resource) => {
    const { name, namespace, creationTimestamp, deletionTimestamp } = resource.metadata;
    const cells = [
      h('a.ref', { href: toObject(refOf(resource)) }, name),
      namespace && h('a', { href: toNamespace(namespace) }, namespace),
      deletionTimestamp ? badge('warn', 'Terminating') : readiness(resource.ready),
      h('span.muted', null, ago(creationTimestamp)),
    ];
    return { key: `${namespace}/${name}`, cells };
  };
  return table(['Name', 'Namespace', 'State', 'Created'], resources.map(row));
}

/** @type {View} */
export async function objects({ path, params: { namespace, labels, ready, sort, after } }, signal) {
  const schema = path.slice(1).join('/');
  const sortBy = sort && '-metadata.creationTimestamp';
  /** @type {Answer<{page: Paged<Resource>, kinds: Kind[]}>} */
  const {
    data: { page, kinds },
    errors,
  } = await ask(OBJECTS, { schema, namespace, labels, ready: ready ? ready === 'true' : null, sortBy, after }, signal);
  const isOwnOnly = kinds?.some((kind) => kind.schema === schema && kind.state === 'OWN_ONLY');
  const title = schema.split(/[./]/)[0];
  const tools = () => [
    filter('namespace', 'Namespace'),
    filter('labels', 'Label selector'),
    choice('sort', [
      ['', 'By name'],
      ['newest', 'Newest first'],
    ]),
    chips({ ready: ready && (ready === 'true' ? 'ready' : 'not ready') }),
  ];
  const draw = () => [
    heading({
      title,
      trail: [['Objects', to(['objects'])]],
      about: [
        h('code', null, schema),
        page && h('span', null, count(page.total, 'object')),
        isOwnOnly && h('span', null, 'Only chandler’s own are mirrored'),
      ],
      actions: createLink({ schema, kind: page?.items[0]?.kind, namespace }),
    }),
    h('div.tools', null, tools()),
    listing(page, objectTable),
  ];
  return { title, errors, draw };
}

/** @type {View} */
export async function notReady(_, signal) {
  /** @type {Answer<{summary: Summary}>} */
  const { data, errors } = await ask(NOT_READY, {}, signal);
  const cards = [];
  // One kind at a time, since a viewer may have only so many requests under way.
  for (const { schema, kind } of data.summary?.kinds.filter((each) => each.notReady) ?? []) {
    /** @type {Answer<{page: Paged<Resource>}>} */
    const answer = await ask(OBJECTS, { schema, ready: false }, signal);
    const { items = [], total = 0 } = answer.data.page ?? {};
    errors.push(...answer.errors);
    const all = countLink(total, toKind(schema, null, 'false'), ['All ', total]);
    cards.push(card(`${kind} (${schema})`, all, objectTable(items.slice(0, NOT_READY_PER_KIND))));
  }
  const content = cards.length ? cards : data.summary && h('div.card', null, nothing(data.summary, 'All is ready.'));
  const draw = () => [
    heading({ title: 'Not ready', trail: [['Overview', to([])]], about: 'Objects whose own status says so.' }),
    content,
  ];
  return { title: 'Not ready', errors, draw };
}
