// The selected node of the mesh, in words: who produces and consumes its events, and what it is tied to.

import { h } from './dom.js';
import { problemOf } from './flows.js';
import { badge } from './parts.js';
import { toObject, varied } from './routes.js';

const MAX_NAMED = 12;

/** @type {Record<MeshRelation, [string, string]>} As said of its start, and of its end. */
const RELATIONS = {
  SENDS: ['Sends to', 'Gets events from'],
  PROVIDES: ['Provides', 'Provided by'],
  CARRIES: ['Carries', 'Carried by'],
  ROUTES: ['Routes to', 'Reads from'],
  MATCHES: ['Matched by', 'Matches'],
  DELIVERS: ['Delivers to', 'Delivered to by'],
};

/**
 * @param {string} title
 * @param {Child[]} entries
 */
function fact(title, entries) {
  const rest = entries.slice(MAX_NAMED);
  return h(
    'div',
    { key: title },
    h('dt', null, title),
    entries.length ? entries.slice(0, MAX_NAMED) : h('dd.muted', null, 'None known, of what you may see'),
    rest.length > 0 &&
      h(
        'dd',
        null,
        h('details', null, h('summary.muted', null, 'and ', rest.length, ' more'), h('dl', null, h('div', null, rest))),
      ),
  );
}

/**
 * @param {EventMesh} mesh
 * @param {MeshNode} node
 */
export function panel({ nodes, edges, trace }, node) {
  const drawn = new Map(nodes.map((each) => [each.id, each]));
  const ties = [
    ...edges
      .filter(({ to }) => to === node.id)
      .map((edge) => ({ edge, other: edge.from, said: RELATIONS[edge.relation][1] })),
    ...edges
      .filter(({ from }) => from === node.id)
      .map((edge) => ({ edge, other: edge.to, said: RELATIONS[edge.relation][0] })),
  ];
  const ends = (trace ?? []).filter((traced) => traced.node.id !== node.id);
  const named = (/** @type {MeshNode} */ other, /** @type {boolean} */ certain) => {
    const place = other.ref?.namespace !== node.ref?.namespace && other.ref?.namespace;
    const address = drawn.has(other.id)
      ? { node: other.id }
      : { node: other.id, namespace: other.ref?.namespace, search: null };
    return h(
      'dd',
      null,
      h('a', { href: varied(address) }, other.title),
      place && h('span.muted', null, ' in ', place),
      !certain && h('span.muted', null, ' maybe'),
    );
  };
  const parties = (/** @type {'produces' | 'consumes'} */ part) =>
    ends.filter((traced) => traced[part]).map((traced) => named(traced.node, traced.certain));
  const neighbours = (/** @type {typeof ties} */ all) =>
    all.flatMap(({ edge, other }) => {
      const found = drawn.get(other);
      return found ? [named(found, edge.certain)] : [];
    });
  const plays = (/** @type {'produces' | 'consumes'} */ part) =>
    trace?.some((traced) => traced.node.id === node.id && traced[part]);
  const [producers, consumers] = [parties('produces'), parties('consumes')];
  const facts = [
    trace && (producers.length > 0 || !plays('produces')) && fact('Producers', producers),
    trace && (consumers.length > 0 || !plays('consumes')) && fact('Consumers', consumers),
    [...Map.groupBy(ties, (tie) => tie.said)].map(([said, all]) => fact(said, neighbours(all))),
  ];
  const problem = problemOf(node);
  return h(
    'aside.card.details',
    { 'aria-label': 'Selection', 'aria-live': 'polite' },
    h(
      'header',
      null,
      h(
        'h2',
        null,
        h('span.kind', null, node.ref?.kind ?? 'URI'),
        ' ',
        node.title,
        ' ',
        problem && badge(problem.tone, problem.text),
      ),
      h(
        'div.actions',
        null,
        node.ref && node.exists && h('a.button', { key: 'open', href: toObject(node.ref) }, 'YAML'),
        h('a.button', { id: 'close', href: varied({ node: null }), title: 'Esc' }, 'Close'),
      ),
    ),
    h(
      'div.body',
      null,
      node.finding && h('p', null, node.finding.message),
      node.exists === false && h('p', null, 'It is named, but does not exist.'),
      h('dl', null, facts),
    ),
  );
}
