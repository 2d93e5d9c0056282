// Draws flows: links for the boxes, over a drawing of the lines. Widths are shares of the whole, so it fits any window.

import { h } from './dom.js';
import { problemOf } from './flows.js';
import { shortened } from './labels.js';
import { ITEM_HEIGHT, layOut } from './layout.js';
import { icon } from './parts.js';
import { toNamespace, varied } from './routes.js';

/** In percent. */
const COLUMNS = [
  { title: 'Sources', left: 0, width: 15 },
  { title: 'Brokers and Channels', left: 19, width: 14 },
  { title: 'Event types', left: 38, width: 21 },
  { title: 'Triggers and Subscriptions', left: 65, width: 16 },
  { title: 'Consumers', left: 85, width: 15 },
];

/** How many characters fit in a percent of the narrowest drawing. */
const CHARACTERS = 1.2;

/** @param {number} column */
const span = (column) => ({ left: `${COLUMNS[column].left}%`, width: `${COLUMNS[column].width}%` });

/** @param {{column: number, y: number}[]} points */
function curve(points) {
  const [first, last] = [points[0], points[points.length - 1]];
  const rightOf = (/** @type {number} */ column) => COLUMNS[column].left + COLUMNS[column].width;
  if (first.column === last.column) {
    const x = COLUMNS[first.column].left;
    return `M${x} ${first.y}C${x - 2} ${first.y} ${x - 2} ${last.y} ${x} ${last.y}`;
  }
  return points.slice(1).reduce(
    (path, point, index) => {
      const { column, y } = points[index];
      const [start, end] = [rightOf(column), COLUMNS[point.column].left];
      const middle = (start + end) / 2;
      return `${path}H${start}C${middle} ${y} ${middle} ${point.y} ${end} ${point.y}`;
    },
    `M${rightOf(first.column)} ${first.y}`,
  );
}

/**
 * @param {import('./flows.js').Box} box
 * @param {{y: number, label?: string, home: string, chosen?: string, lit: Map<string, boolean> | null}} setting
 */
function drawBox({ id, column, node }, { y, label, home, chosen, lit }) {
  const problem = problemOf(node);
  const place = node.ref?.namespace && node.ref.namespace !== home ? ` in ${node.ref.namespace}` : '';
  const sort = (node.role === 'EVENT_TYPE' ? 'Event type' : (node.ref?.kind ?? 'URI')) + place;
  const props = {
    key: id,
    href: varied({ node: node.id === chosen ? null : node.id }),
    title: `${sort}: ${node.title}`,
    class: [
      // A Sequence or a Parallel looks like a Channel, and the class `flow` is taken.
      node.role === 'FLOW' ? 'channel' : node.role.toLowerCase(),
      problem?.tone,
      node.exists === false && 'missing',
      lit && !lit.has(node.id) && 'dim',
      lit?.get(node.id) === false && 'maybe',
    ]
      .filter(Boolean)
      .join(' '),
    style: { ...span(column), top: `${y - ITEM_HEIGHT / 2}px`, height: `${ITEM_HEIGHT}px` },
    'aria-current': node.id === chosen && 'true',
  };
  return h(
    'a.node',
    props,
    h('strong', null, label),
    h(
      'small',
      null,
      problem ? [icon(problem.tone), node.exists === false ? `${sort} is missing` : problem.text] : sort,
    ),
  );
}

/**
 * Up and Down go through the boxes of a flow's column, and on to the next flow. Left and Right go to the nearest box
 * in the flow's next column. So the arrows reach every box.
 * @param {KeyboardEvent} event
 */
function onkeydown(event) {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  const origin = /** @type {Element} */ (event.target);
  if (!step || event.altKey || event.metaKey || !origin.matches('.node')) return;
  const from = origin.getBoundingClientRect();
  const nearest = (/** @type {Element | null | undefined} */ flow, /** @type {boolean} */ mayChangeColumn) => {
    const candidates = [...(flow?.querySelectorAll('a.node') ?? [])].flatMap((node) => {
      const { x, y } = node.getBoundingClientRect();
      const [along, across] = step[0] ? [(x - from.x) * step[0], y - from.y] : [(y - from.y) * step[1], x - from.x];
      const columns = Math.round(Math.abs(x - from.x));
      return along > 1 && (mayChangeColumn || Math.abs(across) < 1)
        ? [{ node, columns, rows: Math.abs(y - from.y) }]
        : [];
    });
    return candidates.sort((one, other) => one.columns - other.columns || one.rows - other.rows)[0]?.node;
  };
  const flow = origin.closest('.flow');
  const nextFlow = step[1] > 0 ? flow?.nextElementSibling : flow?.previousElementSibling;
  const next = step[0] ? nearest(flow, true) : (nearest(flow, false) ?? nearest(nextFlow, true));
  /** @type {HTMLElement | undefined} */ (next)?.focus();
  event.preventDefault();
}

/**
 * @param {import('./flows.js').Flow[]} flows
 * @param {string | undefined} chosen
 * @param {Map<string, boolean> | null} lit The traced nodes, with whether each is certain.
 */
export function graph(flows, chosen, lit) {
  const drawn = flows.map(({ items, links, namespaces }) => {
    const { slotOf, lines, height } = layOut(items, links);
    const nodeOf = new Map(items.map(({ id, node }) => [id, node]));
    const paths = lines.map(({ link: { from, to, edge }, points }) => {
      const isBroken = [from, to].some((id) => nodeOf.get(id)?.exists === false);
      const light = lit && (lit.has(edge.from) && lit.has(edge.to) ? 'lit' : 'dim');
      return h('path', {
        d: curve(points),
        class: [!edge.certain && 'maybe', isBroken && 'broken', light].filter(Boolean).join(' '),
      });
    });
    const boxes = items.toSorted((one, other) => one.column - other.column || slotOf(one.id).y - slotOf(other.id).y);
    const labels = COLUMNS.map(({ width }, column) => {
      const titles = items.filter((box) => box.column === column).map(({ node }) => node.title);
      return shortened(titles, width * CHARACTERS);
    });
    return h(
      'section.flow',
      { key: items[0].id },
      h(
        'h2',
        null,
        namespaces.slice(0, 8).map((name) => h('a', { href: toNamespace(name) }, name)),
        namespaces.length > 8 && '…',
      ),
      h(
        'div.canvas',
        { style: { height: `${height}px` } },
        h('svg', { viewBox: `0 0 100 ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' }, paths),
        boxes.map((box) => {
          const label = labels[box.column].get(box.node.title);
          return drawBox(box, { y: slotOf(box.id).y, label, home: namespaces[0], chosen, lit });
        }),
      ),
    );
  });
  const titles = COLUMNS.map(({ title }, column) => h('span', { style: span(column) }, title));
  return h(
    'div.card.scroll',
    null,
    h('div.graph', { onkeydown }, h('div.titles', null, h('div', null, titles)), drawn),
  );
}
