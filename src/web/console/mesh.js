// The event mesh, from sources through Brokers and Triggers to consumers.

import { REF, VERDICT, ask } from './api.js';
import { h } from './dom.js';
import { chips, choice, filter } from './filters.js';
import { flowsOf, problemOf } from './flows.js';
import { graph } from './graph.js';
import { panel } from './panel.js';
import { count, heading, nothing, notice } from './parts.js';
import { varied } from './routes.js';

const QUERY = `query($namespace: String, $search: String, $chosen: String) {
  mesh: eventMesh(namespace: $namespace, search: $search, through: $chosen) {
    complete
    nodes { id role ref ${REF} title exists ready finding ${VERDICT} }
    edges { from to relation certain }
    trace { node { id title ref ${REF} } certain produces consumes }
  }
}`;

/** Whole flows are drawn until there are this many boxes. */
const BOXES_PER_PAGE = 300;

/** @type {Record<string, [string, (node: MeshNode) => unknown]>} By the value of `problems`. */
const MARKS = {
  1: ['With problems', problemOf],
  findings: ['Findings', (node) => node.finding],
  unready: ['Not ready', (node) => node.ready === false],
  missing: ['Missing', (node) => node.exists === false],
};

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
export async function mesh({ params: { namespace, search, problems, node: chosen, pages } }, signal) {
  /** @type {Answer<{mesh: EventMesh}>} */
  const {
    data: { mesh },
    errors,
  } = await ask(QUERY, { namespace, search, chosen }, signal);
  const isTooLarge = !mesh && errors.some((fault) => fault.extensions?.code === 'LIMIT');
  const isFound = (/** @type {MeshNode} */ { title, ref }) =>
    [title, ref?.namespace].some((text) => text?.toLowerCase().includes((search ?? '').toLowerCase()));
  const has = (/** @type {import('./flows.js').Flow} */ flow, /** @type {(node: MeshNode) => unknown} */ test) =>
    flow.items.some(({ node }) => test(node));
  const found = (mesh ? flowsOf(mesh) : []).filter((flow) => has(flow, isFound));
  const foundNodes = [...new Set(found.flatMap(({ items }) => items.map(({ node }) => node)))];
  const isMarked = problems && Object.hasOwn(MARKS, problems) && MARKS[problems][1];
  const flows = found.filter((flow) => !isMarked || has(flow, isMarked));
  const shownPages = Math.max(1, Number(pages) || 1);
  let room = BOXES_PER_PAGE * shownPages;
  const shown = flows.filter(
    (flow) => (room -= flow.items.length) + flow.items.length > 0 || has(flow, ({ id }) => id === chosen),
  );
  const selected = shown.flatMap(({ items }) => items).find(({ node }) => node.id === chosen)?.node;
  const lit = selected && mesh?.trace ? new Map(mesh.trace.map(({ node, certain }) => [node.id, certain])) : null;
  const drawing = shown.length > 0 && graph(shown, chosen, lit);
  const isFiltered = Boolean(namespace || search || isMarked);
  const everything = varied({ namespace: null, search: null, problems: null });

  const draw = () => [
    heading({
      title: 'Event mesh',
      about: 'Where events come from and who gets them. Select anything to trace its events.',
    }),
    h(
      'div.tools',
      null,
      filter('search', 'Type, service, namespace', true),
      chips({ namespace: namespace && `Namespace ${namespace}` }),
      choice('problems', [
        ['', 'All'],
        ...Object.entries(MARKS).map(
          ([value, [text, test]]) =>
            /** @type {[string, string]} */ ([value, `${text} ${foundNodes.filter(test).length}`]),
        ),
      ]),
      legend(),
    ),
    isTooLarge &&
      notice(
        'info',
        namespace
          ? 'This namespace’s mesh is too large to draw.'
          : 'That much of the mesh is too large to draw. Search for a type, a service or a namespace.',
      ),
    mesh && !mesh.complete && notice('warn', 'The mesh is incomplete: some of its kinds have not been listed.'),
    mesh &&
      chosen &&
      !selected &&
      notice(
        'info',
        isFiltered
          ? ['The selection has gone, or is filtered out. ', h('a', { href: everything }, 'Show all')]
          : 'The selection has gone from the mesh.',
      ),
    drawing ||
      (mesh &&
        h(
          'div.card',
          null,
          nothing(
            mesh,
            isMarked
              ? 'No flow has such a problem.'
              : search
                ? 'Nothing in the mesh has that in its name.'
                : 'There are no Brokers, Channels or sources here.',
          ),
        )),
    shown.length < flows.length &&
      h(
        'footer.pager',
        null,
        `${shown.length} of ${count(flows.length, 'flow')}`,
        h('a.button', { href: varied({ pages: String(shownPages + 1) }) }, 'Show more'),
      ),
    mesh && selected && panel(mesh, selected),
  ];
  const onArrival = () =>
    document.querySelector('.node[aria-current]')?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
  return { title: 'Event mesh', errors: isTooLarge ? [] : errors, draw, onArrival };
}
