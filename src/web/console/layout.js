// A layered drawing: each item has its column, and this finds the rows, with few crossings and level lines.

/**
 * @typedef {{id: string, column: number}} Item
 * @typedef {{from: string, to: string}} Link
 * @typedef {{column: number, height: number, y: number, left: Slot[], right: Slot[], beside: Slot[]}} Slot
 *   An item, or the place where a link crosses a column. `y` is its middle.
 */

export const ITEM_HEIGHT = 44;
const GAP = 10;
const SWEEPS = 8;
const MAX_TRIES = 12;
/** Counting crossings takes the square of this. */
const MAX_COMPARED_LINKS = 150;

/**
 * Splits a graph into the parts that no link joins. Items keep their order.
 * @template {Item} I
 * @template {Link} L
 * @param {I[]} items
 * @param {L[]} links
 */
export function components(items, links) {
  const leader = new Map(items.map(({ id }) => [id, id]));
  const find = (/** @type {string} */ id) => {
    let root = id;
    while (leader.get(root) !== root) root = leader.get(root) ?? root;
    leader.set(id, root);
    return root;
  };
  for (const { from, to } of links) leader.set(find(to), find(from));
  const linksByRoot = Map.groupBy(links, (link) => find(link.from));
  return [...Map.groupBy(items, (item) => find(item.id))].map(([root, items]) => ({
    items,
    links: linksByRoot.get(root) ?? [],
  }));
}

/**
 * @param {Slot} slot
 * @param {Slot[]} neighbours
 */
function pull(slot, neighbours) {
  return neighbours.length ? neighbours.reduce((total, { y }) => total + y, 0) / neighbours.length : slot.y;
}

/**
 * Moves a column's slots as near to where they are wanted as their order allows: those that would overlap are pooled,
 * and a pool sits at the mean of its members' wishes.
 * @param {Slot[]} column
 * @param {number[]} wanted
 */
function settle(column, wanted) {
  let bottom = 0;
  const offsets = column.map(({ height }) => (bottom += height + GAP) - height / 2);
  /** @type {{total: number, size: number}[]} */
  const pools = [];
  wanted.forEach((y, index) => {
    const pool = { total: y - offsets[index], size: 1 };
    for (let last; (last = pools.at(-1)) && last.total / last.size > pool.total / pool.size; pools.pop()) {
      pool.total += last.total;
      pool.size += last.size;
    }
    pools.push(pool);
  });
  const shifts = pools.flatMap(({ total, size }) => Array(size).fill(total / size));
  column.forEach((slot, index) => (slot.y = shifts[index] + offsets[index]));
}

/**
 * Puts each slot level with the mean of its neighbours on one side, column after column.
 * @param {Slot[][]} columns
 * @param {(slot: Slot) => Slot[]} neighbours
 */
function sweep(columns, neighbours) {
  for (const column of columns) {
    const wishes = column
      .map((slot) => ({ slot, y: pull(slot, neighbours(slot)) }))
      .sort((one, other) => one.y - other.y);
    wishes.forEach(({ slot }, index) => (column[index] = slot));
    settle(
      column,
      wishes.map(({ y }) => y),
    );
  }
}

/**
 * @template {Link} L
 * @param {Item[]} items
 * @param {L[]} links
 */
function arrange(items, links) {
  /** @type {Slot[][]} */
  const columns = Array.from({ length: Math.max(...items.map((item) => item.column)) + 1 }, () => []);
  const add = (/** @type {number} */ column, /** @type {number} */ height) => {
    /** @type {Slot} */
    const slot = { column, height, y: columns[column].length * (ITEM_HEIGHT + GAP), left: [], right: [], beside: [] };
    columns[column].push(slot);
    return slot;
  };
  const slots = new Map(items.map(({ id, column }) => [id, add(column, ITEM_HEIGHT)]));
  const slotOf = (/** @type {string} */ id) => /** @type {Slot} */ (slots.get(id));
  const lines = links.map((link) => {
    const [from, to] = [slotOf(link.from), slotOf(link.to)];
    const crossings = Array.from({ length: to.column - from.column - 1 }, (_, index) =>
      add(from.column + index + 1, 4),
    );
    const points = [from, ...crossings, to];
    points.slice(1).forEach((slot, index) => {
      const isBeside = slot.column === from.column;
      points[index][isBeside ? 'beside' : 'right'].push(slot);
      slot[isBeside ? 'beside' : 'left'].push(points[index]);
    });
    return { link, points };
  });

  /** @type {(near: Slot[], far: Slot[], slot: Slot) => Slot[]} */
  const anchors = (near, far, slot) => [near, far, slot.beside].find((side) => side.length) ?? [];
  for (let round = 0; round < SWEEPS; round++) {
    sweep(columns.toReversed(), (slot) => anchors(slot.right, slot.left, slot));
    sweep(columns, (slot) => anchors(slot.left, slot.right, slot));
  }
  // The order stands. Now both sides pull.
  for (let round = 0; round < SWEEPS * 3; round++) {
    for (const column of columns)
      settle(
        column,
        column.map((slot) => pull(slot, [...slot.left, ...slot.right, ...slot.beside])),
      );
  }
  // What has only one side went before its neighbours' last move.
  for (const column of columns)
    settle(
      column,
      column.map((slot) => (slot.left.length ? slot.y : pull(slot, slot.right))),
    );

  const all = columns.flat();
  const top = all.reduce((least, slot) => Math.min(least, slot.y - slot.height / 2), Infinity);
  for (const slot of all) slot.y = Math.round(slot.y - top);
  return { slotOf, lines, height: all.reduce((most, slot) => Math.max(most, slot.y + slot.height / 2), 0) };
}

/** @param {{points: Slot[]}[]} lines */
function countCrossings(lines) {
  const steps = lines.flatMap(({ points }) => points.slice(1).map((end, index) => [points[index], end]));
  const across = steps.filter(([start, end]) => start.column < end.column);
  let crossings = 0;
  for (const [a, b] of across)
    crossings += across.filter(([c, d]) => a.column === c.column && a.y < c.y && b.y > d.y).length;
  return crossings;
}

/**
 * Sweeps get stuck where they start, so a graph that is not large is tried from several orders.
 * @template {Link} L
 * @param {Item[]} items
 * @param {L[]} links Each leads to the right, or stays in its column.
 */
export function layOut(items, links) {
  let best = arrange(items, links);
  let fewest = links.length > MAX_COMPARED_LINKS ? 0 : countCrossings(best.lines);
  // The same graph must always give the same drawing.
  let seed = 1;
  for (let tries = 1; fewest > 0 && tries < MAX_TRIES; tries++) {
    const ranked = items.map((item) => ({ item, rank: (seed = (seed * 48_271) % 2_147_483_647) }));
    const other = arrange(
      ranked.sort((one, other) => one.rank - other.rank).map(({ item }) => item),
      links,
    );
    const crossings = countCrossings(other.lines);
    if (crossings < fewest) [best, fewest] = [other, crossings];
  }
  return best;
}
