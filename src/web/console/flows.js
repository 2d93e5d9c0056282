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
 * The edges that other lines say too: the way from a hub to a route through a type, and from a sender to a type through
 * its hub. A trace that passes none of a route's types needs the direct line.
 * @param {EventMesh} mesh
 */
function impliedEdges({ nodes, edges, trace }) {
  const of = (/** @type {MeshRelation} */ relation) => edges.filter((edge) => edge.relation === relation);
  const lit = new Set(trace?.map(({ node }) => node.id));
  const carried = new Set(of('CARRIES').map(({ to }) => to));
  const matches = of('MATCHES').filter(({ from, to }) => carried.has(from) && (!lit.has(to) || lit.has(from)));
  const matched = new Set(matches.map(({ to }) => to));
  const hubs = new Set(nodes.filter(({ role }) => COLUMN[role] === COLUMN.BROKER).map(({ id }) => id));
  const forwarders = new Set(of('DELIVERS').flatMap(({ from, to }) => (hubs.has(to) ? [from] : [])));
  return new Set([
    ...of('ROUTES').filter(({ to }) => matched.has(to)),
    ...of('PROVIDES').filter(({ from, to }) => carried.has(to) || forwarders.has(from)),
  ]);
}

/**
 * A hub that is delivered or replied to appears again among the consumers, so that no line runs backwards.
 * @param {EventMesh} mesh
 * @returns {Flow[]}
 */
export function flowsOf(mesh) {
  const boxes = new Map(mesh.nodes.map((node) => [node.id, { id: node.id, column: COLUMN[node.role], node }]));
  const implied = impliedEdges(mesh);
  /** @type {Arrow[]} */
  const arrows = [];
  for (const edge of mesh.edges) {
    const [from, to] = [boxes.get(edge.from), boxes.get(edge.to)];
    if (!from || !to || from === to || implied.has(edge)) continue;
    const isBehind = to.column < from.column || (to.column === from.column && from.node.role === 'FLOW');
    const box = isBehind ? { id: `again ${to.id}`, column: COLUMN.CONSUMER, node: to.node } : to;
    boxes.set(box.id, box);
    arrows.push({ from: from.id, to: box.id, edge });
  }
  // A box without a line is left out if it is drawn again, or is only a type of the far side of a tie.
  const joined = new Set(arrows.flatMap(({ from, to }) => [from, to]));
  const beyond = new Set([...implied].map(({ to }) => to));
  for (const { id } of mesh.nodes) {
    if (!joined.has(id) && (boxes.has(`again ${id}`) || beyond.has(id))) boxes.delete(id);
  }
  const flows = components([...boxes.values()], arrows).map((flow) => {
    const places = flow.items
      .toSorted((one, other) => one.column - other.column)
      .flatMap(({ node }) => node.ref?.namespace ?? []);
    return { ...flow, namespaces: [...new Set(places)] };
  });
  return flows.sort((one, other) => (one.namespaces[0] ?? '').localeCompare(other.namespaces[0] ?? ''));
}
