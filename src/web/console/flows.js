// The event mesh as flows that read from left to right: sources, hubs, types, routes, consumers.

import { components } from './layout.js';

/** @typedef {{id: string, column: number, node: MeshNode}} Box A node may have two: see `flowsOf`. */
/** @typedef {{from: string, to: string, edge: MeshEdge}} Arrow Between boxes. */
/** @typedef {{items: Box[], links: Arrow[], namespaces: string[]}} Flow */

/** @type {Record<MeshRole, number>} */
const COLUMN = { SOURCE: 0, BROKER: 1, CHANNEL: 1, FLOW: 1, EVENT_TYPE: 2, TRIGGER: 3, SUBSCRIPTION: 3, CONSUMER: 4 };

/**
 * @param {MeshNode} node
 * @returns {{tone: 'bad' | 'warn', text: string} | null}
 */
export function problemOf({ exists, ready, finding }) {
  if (exists === false) return { tone: 'bad', text: 'Missing' };
  if (finding) return { tone: finding.needsAttention ? 'bad' : 'warn', text: finding.reason };
  return ready === false ? { tone: 'warn', text: 'Not ready' } : null;
}

/**
 * A line is left out where the way through an event type says the same. A hub that is delivered to appears again
 * among the consumers, so that no line runs backwards.
 * @param {EventMesh} mesh
 * @returns {Flow[]}
 */
export function flowsOf({ nodes, edges }) {
  const boxes = new Map(nodes.map((node) => [node.id, { id: node.id, column: COLUMN[node.role], node }]));
  const reachedBy = (/** @type {MeshRelation} */ relation) =>
    new Set(edges.filter((edge) => edge.relation === relation).map((edge) => edge.to));
  const [matched, carried] = [reachedBy('MATCHES'), reachedBy('CARRIES')];
  /** @type {Arrow[]} */
  const arrows = [];
  for (const edge of edges) {
    const [from, to] = [boxes.get(edge.from), boxes.get(edge.to)];
    const isImplied =
      (edge.relation === 'ROUTES' && matched.has(edge.to)) || (edge.relation === 'PROVIDES' && carried.has(edge.to));
    if (!from || !to || from === to || isImplied) continue;
    const box = to.column < from.column ? { id: `again ${to.id}`, column: COLUMN.CONSUMER, node: to.node } : to;
    boxes.set(box.id, box);
    arrows.push({ from: from.id, to: box.id, edge });
  }
  const flows = components([...boxes.values()], arrows).map((flow) => {
    const places = flow.items
      .toSorted((one, other) => one.column - other.column)
      .flatMap(({ node }) => node.ref?.namespace ?? []);
    return { ...flow, namespaces: [...new Set(places)] };
  });
  return flows.sort((one, other) => (one.namespaces[0] ?? '').localeCompare(other.namespaces[0] ?? ''));
}
