// The kinds that are mirrored, and the objects of one.

import { PAGED, PAGE_SIZE, ask } from './api.js';
import { h } from './dom.js';
import { listing } from './lists.js';
import { ago, badge, card, choice, count, filter, heading, readiness, refOf, table } from './parts.js';
import { to, toKind, toNamespace, toObject } from './routes.js';

const KINDS = '{ kinds { schema state message needsAttention count } }';

const OBJECTS = `query($schema: String!, $namespace: String, $labels: String, $sortBy: String, $after: String) {
  page: genericPage(
    schema: $schema, namespace: $namespace, labelSelector: $labels, sortBy: $sortBy, partial: true,
    first: ${PAGE_SIZE}, after: $after
  ) {
    ${PAGED}
    items { schema kind ready metadata { name namespace creationTimestamp deletionTimestamp } }
  }
  kinds { schema state }
}`;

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
          count,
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
    }),
    inUse.length > 0 && card('In use', null, kindTable(inUse)),
    rest.length > 0 && card('With nothing to show', null, kindTable(rest)),
  ];
  // Each row says why its kind has no count.
  return { title: 'Objects', errors: answer.errors.filter((fault) => fault.path?.at(-1) !== 'count'), draw };
}

/** @type {View} */
export async function objects({ path, params: { namespace, labels, sort, after } }, signal) {
  const schema = path.slice(1).join('/');
  const sortBy = sort && '-metadata.creationTimestamp';
  /** @type {Answer<{page: Paged<Resource>, kinds: Kind[]}>} */
  const {
    data: { page, kinds },
    errors,
  } = await ask(OBJECTS, { schema, namespace, labels, sortBy, after }, signal);
  const isOwnOnly = kinds?.some((kind) => kind.schema === schema && kind.state === 'OWN_ONLY');
  const title = schema.split(/[./]/)[0];
  const tools = () => [
    filter('namespace', 'Namespace'),
    filter('labels', 'Label selector'),
    choice('sort', [
      ['', 'By name'],
      ['newest', 'Newest first'],
    ]),
  ];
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
  const draw = () => [
    heading({
      title,
      trail: [['Objects', to(['objects'])]],
      about: [
        h('code', null, schema),
        page && h('span', null, count(page.total, 'object')),
        isOwnOnly && h('span', null, 'Only chandler’s own are mirrored'),
      ],
    }),
    h('div.tools', null, tools()),
    listing(page, (items) => table(['Name', 'Namespace', 'State', 'Created'], items.map(row))),
  ];
  return { title, errors, draw };
}
