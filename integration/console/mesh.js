// Traces, searches and walks the mesh that mesh.rs makes.

import assert from 'node:assert/strict';

import { until, walk } from './browser.js';

const TYPE = 'eventtypes.eventing.knative.dev/';
const SERVICE = 'services./';

/** Each selection, with all that it lights. A `?` marks what is lit as uncertain. */
const TRACES = [
  [`${TYPE}sales/made`, 'till front sale.made forward back for-ledger ledger'],
  [`${SERVICE}books/ledger`, 'till front sale.made forward back for-ledger ledger'],
  [`${SERVICE}books/wages`, 'back wage.paid for-wages wages'],
  ['pingsources.sources.knative.dev/clock/each-second', 'each-second fast tick for-watch watch'],
  [`${SERVICE}open/logger`, 'app timer near beat for-logger logger'],
  [`${SERVICE}open/drummer`, 'timer near beat for-drummer drummer'],
  ['sinkbindings.sources.knative.dev/open/app', 'app near for-logger logger only-red? far? for-reds? reds?'],
  [`${SERVICE}open/blues`, 'far? for-blues blues'],
  ['brokers.eventing.knative.dev/open/far', 'app? near? only-red far for-reds reds for-blues? blues?'],
  [`${SERVICE}ring/runner`, 'starter east westward west eastward for-runner runner'],
  [`${SERVICE}lost/orphan`, 'gone for-orphan orphan'],
];

function show(tab, params) {
  return tab.open(`/mesh?${new URLSearchParams(params)}`, 'Event mesh');
}

async function draws(tab, selector, expected) {
  const wanted = expected.split(' ').sort().join(' ');
  const named = (all) => all.map((each) => each.firstChild.textContent + (each.matches('.maybe') ? '?' : ''));
  const drawn = async () => [...new Set(await tab.page.locator(selector).evaluateAll(named))].sort().join(' ');
  await until(wanted, async () => (await drawn()) === wanted).catch(async () => assert.equal(await drawn(), wanted));
}

async function traces(tab) {
  for (const [node, lit] of TRACES) {
    await show(tab, { node });
    await draws(tab, '.node:not(.dim)', lit);
  }
  await show(tab, { node: 'sinkbindings.sources.knative.dev/open/app' });
  await until('a line joins all that is lit', async () => (await tab.page.locator('path.lit').count()) === 7);
  await show(tab, { namespace: 'sales' });
  await draws(tab, '.node', 'till front sale.made forward back');
  assert.equal(await tab.page.locator('.node').count(), 5);
  await show(tab, { namespace: 'sales', node: `${TYPE}sales/made` });
  await until('the panel names both ends', async () =>
    /Producers\s+till\s+Consumers\s+ledger in books/.test(await tab.text('.details')),
  );
  await tab.shoot('panel');
  await tab.page.locator('.details').getByRole('link', { name: 'ledger' }).click();
  await draws(tab, '.node[aria-current]', 'ledger');
  await draws(tab, '.node', 'forward back sale.made wage.paid for-ledger ledger for-wages wages front');
}

async function search(tab) {
  await show(tab, {});
  for (const [text, flows] of [
    ['WAGE.', 'books'],
    ['calen', 'clock'],
    ['torag', 'storage'],
  ]) {
    await tab.page.getByRole('searchbox').fill(text);
    await until(`${text} finds ${flows}`, async () => {
      const found = await tab.page.locator('.flow h2').allInnerTexts();
      return found.length === 1 && found[0].includes(flows);
    });
  }
  const labels = await tab.page
    .locator('.event_type strong')
    .evaluateAll((all) => all.map((each) => [each.textContent, each.scrollWidth <= each.clientWidth]));
  assert.deepEqual(
    labels.sort(),
    ['…bucket.…events.v1.gone', '…bucket.…events.v1.made', '…object.…events.v1.gone', '…object.…events.v1.made'].map(
      (label) => [label, true],
    ),
  );
  await tab.page.getByRole('searchbox').fill('nothing like it');
  await tab.shows('Nothing in the mesh has that');
  await show(tab, {});
  await tab.page.getByRole('link', { name: 'Missing 1' }).click();
  await draws(tab, '.node.missing', 'gone');
  await draws(tab, '.node', 'gone for-orphan orphan');
}

async function arrivals(tab) {
  const isInView = () =>
    tab.page.evaluate(() => {
      const chosen = document.querySelector('.node[aria-current]');
      const box = chosen?.getBoundingClientRect();
      return box && scrollY > 0 && chosen.contains(document.elementFromPoint(box.x + 20, box.y + box.height / 2));
    });
  await show(tab, { node: `${TYPE}storage/object-made` });
  await until('a link brings it into view', isInView);
  await tab.page.getByRole('link', { name: 'YAML' }).click();
  await tab.shows('kind: EventType');
  await tab.page.goBack();
  await until('Back brings it into view', isInView);
  await show(tab, { node: `${SERVICE}books/no-more` });
  await tab.shows('The selection has gone from the mesh');
}

async function arrows(tab) {
  await show(tab, {});
  await tab.lacks('The selection has gone');
  const unreached = await tab.page.evaluate(() => {
    const all = [...document.querySelectorAll('.node')];
    const reached = new Set([all[0]]);
    for (const node of reached) {
      for (const key of ['ArrowLeft', 'ArrowRight', 'ArrowUp', 'ArrowDown']) {
        node.focus();
        node.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
        reached.add(document.activeElement);
      }
    }
    return all.filter((node) => !reached.has(node)).map((node) => node.title);
  });
  assert.deepEqual(unreached, []);
}

await walk(async (tab) => {
  for (const step of [traces, search, arrivals, arrows]) await step(tab);
  await tab.shoot('whole-mesh');
});
