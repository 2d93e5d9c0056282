// The console's pure parts, on seeded random input. These need no browser.

import assert from 'node:assert/strict';

import { diff, merge } from '../../src/web/console/diff.js';
import { flowsOf } from '../../src/web/console/flows.js';
import { ITEM_HEIGHT, layOut } from '../../src/web/console/layout.js';

let seed = 1;
const below = (limit) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
const some = (length, make) => Array.from({ length }, (_, index) => make(index));
const shuffled = (all) =>
  all
    .map((each) => [below(1000), each])
    .sort(([a], [b]) => a - b)
    .map(([, each]) => each);

// A diff holds both texts, also where they are too long to compare line by line.
for (const length of [...some(200, () => 1 + below(12)), 2500]) {
  const [before, after] = some(2, () => some(length + below(3), () => 'abc'[below(3)]).join('\n'));
  const without = (sign) =>
    diff(before, after)
      .flatMap((line) => (line.sign === sign ? [] : [line.text]))
      .join('\n');
  assert.deepEqual([without('+'), without('-')], [before, after]);
  assert.equal(merge(before, after, before), `${after}\n`);
  assert.equal(merge(before, after, after), `${after}\n`);
}
assert.equal(
  diff('a\nb\nc\nd', 'x\nb\nc\ny')
    .map(({ sign }) => sign)
    .join(''),
  '-+  -+',
);
assert.equal(merge('a\nb\nc', 'A\nb\nc', 'a\nC\nd'), 'A\nC\nd\n');
assert.equal(merge('a\nb\nc', 'a\nB\nc', 'a\nc'), null);
assert.equal(merge('a\nb', 'a\nx\nb', 'a\ny\nb'), null);

// A tree is drawn without a crossing, in whatever order it comes.
for (let round = 0; round < 50; round++) {
  const columns = some(4, (column) => some(1 + column * 3, (row) => ({ id: `${column} ${row}`, column })));
  const links = columns
    .slice(1)
    .flatMap((items, left) => items.map(({ id }) => ({ from: columns[left][below(columns[left].length)].id, to: id })));
  const { lines } = layOut(shuffled(columns.flat()), shuffled(links));
  for (const {
    points: [a, b],
  } of lines) {
    assert.ok(!lines.some(({ points: [c, d] }) => a.column === c.column && (a.y - c.y) * (b.y - d.y) < 0));
  }
}

// Any mesh, loops and all, is drawn whole, forwards, and without boxes on top of each other.
const ROLES = ['SOURCE', 'BROKER', 'CHANNEL', 'EVENT_TYPE', 'TRIGGER', 'CONSUMER'];
for (let round = 0; round < 50; round++) {
  const nodes = some(30, (index) => ({ id: String(index), role: ROLES[below(ROLES.length)], ref: null }));
  const edges = some(40, () => ({ from: String(below(30)), to: String(below(30)), relation: 'DELIVERS' }));
  const flows = flowsOf({ nodes, edges });
  assert.equal(new Set(flows.flatMap(({ items }) => items.map(({ node }) => node))).size, nodes.length);
  for (const { items, links } of flows) {
    const { slotOf, lines, height } = layOut(items, links);
    const slots = items.map(({ id }) => slotOf(id));
    assert.ok(lines.every(({ points }) => points[0].column <= points.at(-1).column));
    assert.ok(
      slots.every(
        (a) =>
          a.y <= height && !slots.some((b) => a !== b && a.column === b.column && Math.abs(a.y - b.y) < ITEM_HEIGHT),
      ),
    );
  }
}

// A RoleBinding may have any name, and no part of it may become a flag of a command that is offered for copying.
globalThis.location = { hash: '' };
const { sentence } = await import('../../src/web/console/reasons.js');
for (const [words, isOffered] of [
  ['namespace shop tier=team', true],
  ['certificate.cert-manager.io web.v2 -n shop example.com/tier=team old- empty=', true],
  ['rolebinding.rbac.authorization.k8s.io web --server=example.com -n shop tier=team', false],
  ['rolebinding.rbac.authorization.k8s.io --all -n shop tier=team', false],
  ['rolebinding.rbac.authorization.k8s.io web other -n shop tier=team', false],
  ['rolebinding.rbac.authorization.k8s.io web; ls -n shop tier=team', false],
]) {
  const message = `The rule's selector does not select it. This would: kubectl label --overwrite ${words}`;
  assert.equal(JSON.stringify(sentence({ reason: 'NotSelected', message })).includes('"command"'), isOffered, words);
}
