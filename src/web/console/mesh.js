// The event mesh, from sources through Brokers and Triggers to consumers.

import { REF, VERDICT, ask } from './api.js';
import { h } from './dom.js';
import { choice, filter } from './filters.js';
import { flowsOf, problemOf, trace } from './flows.js';
import { graph } from './graph.js';
import { badge, count, heading, nothing, notice } from './parts.js';
import { toObject, varied } from './routes.js';

const QUERY = `query($namespace: String) {
  mesh: eventMesh(namespace: $namespace) {
    complete
    nodes { id role ref ${REF} title exists ready finding ${VERDICT} }
    edges { from to relation certain }
  }
}`;

/** Whole flows are drawn until there are this many boxes. */
const BOXES_PER_PAGE = 300;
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
 * A node's part of the graph, in words.
 * @param {EventMesh} mesh
 * @param {MeshNode} node
 */
function details({ nodes, edges }, node) {
  const titles = new Map(nodes.map(({ id, title }) => [id, title]));
  const ties = [
    ...edges
      .filter(({ to }) => to === node.id)
      .map((edge) => ({ edge, other: edge.from, said: RELATIONS[edge.relation][1] })),
    ...edges
      .filter(({ from }) => from === node.id)
      .map((edge) => ({ edge, other: edge.to, said: RELATIONS[edge.relation][0] })),
  ];
  const facts = [...Map.groupBy(ties, (tie) => tie.said)].map(([said, all]) =>
    h(
      'div',
      null,
      h('dt', null, said),
      all
        .slice(0, MAX_NAMED)
        .map(({ edge, other }) =>
          h(
            'dd',
            null,
            h('a', { href: varied({ node: other }) }, titles.get(other)),
            !edge.certain && h('span.muted', null, ' maybe'),
          ),
        ),
      all.length > MAX_NAMED && h('dd.muted', null, 'and ', all.length - MAX_NAMED, ' more'),
    ),
  );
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

function legend() {
  const entry = (/** @type {string} */ style, /** @type {string} */ text) =>
    h('span', null, h('i', { class: style }), text);
  return h(
    'div.legend',
    null,
    entry('sure', 'events flow'),
    entry('maybe', 'the filter may match'),
    entry('broken', 'one end is missing'),
  );
}

/** @type {View} */
export async function mesh({ params: { namespace, problems, node: chosen, pages } }, signal) {
  /** @type {Answer<{mesh: EventMesh}>} */
  const {
    data: { mesh },
    errors,
  } = await ask(QUERY, { namespace }, signal);
  const isTooLarge = errors.some((fault) => fault.extensions?.code === 'LIMIT');
  const flows = (mesh ? flowsOf(mesh) : []).filter(
    ({ items }) => !problems || items.some(({ node }) => problemOf(node)),
  );
  const shownPages = Math.max(1, Number(pages) || 1);
  let room = BOXES_PER_PAGE * shownPages;
  const shown = flows.filter(({ items }) => (room -= items.length) + items.length > 0);
  const selected = mesh?.nodes.find(({ id }) => id === chosen);
  const drawing = shown.length > 0 && graph(shown, chosen, mesh && selected ? trace(mesh, selected.id) : null);

  const draw = () => [
    heading({
      title: 'Event mesh',
      about: 'Where events come from and who gets them. Select anything to trace its events.',
    }),
    h(
      'div.tools',
      null,
      filter('namespace', 'Namespace'),
      choice('problems', [
        ['', 'All'],
        ['1', 'With problems'],
      ]),
      legend(),
    ),
    isTooLarge &&
      notice(
        'info',
        namespace
          ? 'This namespace’s mesh is too large to draw.'
          : 'The whole mesh is too large to draw. Name a namespace.',
      ),
    mesh && !mesh.complete && notice('warn', 'The mesh is incomplete: some of its kinds have not been listed.'),
    drawing ||
      (mesh &&
        h(
          'div.card',
          null,
          nothing(mesh, problems ? 'No flow has a problem.' : 'There are no Brokers, Channels or sources here.'),
        )),
    shown.length < flows.length &&
      h(
        'footer.pager',
        null,
        `${shown.length} of ${count(flows.length, 'flow')}`,
        h('a.button', { href: varied({ pages: String(shownPages + 1) }) }, 'Show more'),
      ),
    mesh && selected && details(mesh, selected),
  ];
  return { title: 'Event mesh', errors: isTooLarge ? [] : errors, draw };
}
