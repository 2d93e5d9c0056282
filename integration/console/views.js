// Every view, on the demo: what it says, in both themes, and in a narrow window.

import assert from 'node:assert/strict';

import { until, walk } from './browser.js';

const TRIGGERS = '/objects/triggers.eventing.knative.dev/v1';
const VIEWS = [
  ['overview', '/', 'Overview', 'shipping/print-label', 'BrokerMissing', 'NoConsent', '2 not ready', 'Unconsumed'],
  ['namespaces', '/namespaces', 'Namespaces', '7 namespaces', 'storefront', '1 needs attention'],
  ['namespace', '/namespaces/payments', 'payments', 'NoConsent', 'ConfigMap ledger-db', 'Unconsumed', 'team=finance'],
  [
    'why-not',
    '/namespaces/shipping',
    'shipping',
    'Why each rule applies here, or does not',
    'kubectl label --overwrite namespace shipping team=finance',
    'NotSelected',
    'kubectl label --overwrite namespace shipping',
  ],
  ['actor', '/namespaces/storefront', 'storefront', 'patch by system:serviceaccount:ci:deployer', 'Planned'],
  ['rules', '/rules', 'Rules', 'deny-ingress', 'Rule object', 'Awaits approval', 'Built in', '1 of 3'],
  [
    'rule',
    '/rules/quota',
    'quota',
    'team=checkout',
    'the rest',
    'Staged',
    'approvedRollouts: [rev-',
    'pods: "50"',
    'After a change of the config',
  ],
  ['timeline', '/timeline?namespace=storefront', 'Timeline', 'was changed by system:serviceaccount:ci:deployer'],
  ['not-ready', '/not-ready', 'Not ready', 'screen-foreign', 'report-builder'],
  ['create', '/create?schema=configmaps/v1&kind=ConfigMap', 'Create', 'turned off'],
  ['verdicts', '/verdicts?reason=OptedOut', 'Verdicts', 'Namespace sandbox'],
  ['effects', '/effects?state=PLANNED', 'Effects', 'Broker storefront/default', 'claims it through brokers'],
  ['mesh', '/mesh', 'Event mesh', 'com.example.order.created', 'InMemoryChannel', 'Broker is missing', 'Unconsumed'],
  ['kinds', '/objects', 'Objects', 'triggers', 'Complete'],
  ['objects', `${TRIGGERS}?namespace=payments`, 'triggers', '2 objects', 'book-payment', 'Not ready'],
  [
    'object',
    `${TRIGGERS}/shipping/print-label`,
    'Trigger print-label',
    'broker: default',
    'kubectl get',
    'BrokerMissing',
  ],
  ['owned', '/objects/services/v1/orders/inventory', 'Service inventory', 'Owners'],
  [
    'claimed',
    '/objects/brokers.eventing.knative.dev/v1/storefront/default',
    'Broker default',
    'Why it should exist',
    'As claimed',
  ],
  ['only-claimed', '/objects/configmaps/v1/orders/broker-env', 'ConfigMap broker-env', 'only its claim', 'BROKER_URL'],
  ['not-mirrored', '/objects/pods/v1', 'pods', 'query.kinds'],
  ['query', '/query', 'Query', 'Schema'],
  ['nowhere', '/no/such/%E0', 'No such page'],
];

async function mesh(tab) {
  const { page } = tab;
  await tab.open('/mesh', 'Event mesh');
  const node = (title) => page.locator('.node', { has: page.getByText(title, { exact: true }) });
  const boxes = await page
    .locator('.node')
    .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  assert.ok(boxes.length > 20 && !boxes.some((a) => boxes.some((b) => overlap(a, b))));
  const way = ['checkout', 'com.example.order.created', 'reserve-stock', 'inventory'];
  const lefts = await Promise.all(way.map(async (title) => (await node(title).boundingBox()).x));
  assert.deepEqual(
    lefts,
    lefts.toSorted((a, b) => a - b),
  );
  assert.equal(await page.locator('path.maybe').count(), 1);

  await node('reserve-stock').click();
  await tab.shows('Delivers to');
  const lit = await page.locator('.node:not(.dim) strong').allInnerTexts();
  assert.deepEqual(lit.sort(), [...way, 'default'].sort());
  await tab.shoot('traced');
  await page.reload();
  await tab.shows('Delivers to');
  await page.getByRole('link', { name: 'With problems' }).click();
  await until('the sound flow has gone', async () => !(await node('checkout').count()));
  await tab.shows('fraud-check');
  await page.getByRole('searchbox').fill('shipping');
  await tab.lacks('fraud-check');
  await tab.shows('print-label');
}

async function query(tab) {
  const { page } = tab;
  await tab.open('/query', 'Query');
  const answer = async (text) =>
    until(`the answer has ${text}`, async () => (await tab.card('Answer').innerText()).includes(text));
  for (const [example, text] of [
    ['What needs attention', '"reason": "BrokerMissing"'],
    ['Triggers per Broker', '"triggers": 3'],
    ['Why targets exist', '"state": "PLANNED"'],
    ['Watch Brokers', '"type": "SYNCED"'],
    ['Fields by path', '"subscriber": "mailer"'],
  ]) {
    await tab.press(example);
    await answer(text);
    assert.doesNotMatch(await tab.card('Answer').innerText(), /"errors"/);
  }
  await page.locator('summary', { hasText: /^Subscription$/ }).click();
  await tab.shows('pulse(namespace: String): Int!');
  await tab.shoot('answer');
  await page.fill('#text', '{ nonsense }');
  await tab.keyboard.press('Control+Enter');
  await answer('nonsense');
  await page.reload();
  await tab.shows('Run a query with');
  assert.equal(await page.inputValue('#text'), '{ nonsense }');
}

async function editWithoutMutations(tab) {
  await tab.open(`${TRIGGERS}/shipping/print-label`, 'Trigger print-label');
  await tab.press('Edit');
  await tab.edit('broker: default', 'broker: shared');
  await tab.press('Review');
  await tab.shows('-   broker: default', '+   broker: shared');
  assert.equal(await tab.page.getByRole('button', { name: 'Apply' }).count(), 0);
  await tab.card('Your changes').getByRole('button', { name: 'Copy' }).click();
  const clipboard = () => tab.page.evaluate(() => navigator.clipboard.readText());
  await until('the command is copied', async () =>
    /^kubectl patch .*'{"spec":{"broker":"shared"}}'$/.test(await clipboard()),
  );
  await tab.press('Discard');
  await tab.press('Discard changes');
  await tab.press('Delete…');
  await tab.shows('kubectl delete triggers.eventing.knative.dev/print-label -n shipping', 'do nothing in turn');
}

async function themes({ page }) {
  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);
  await page.getByRole('button', { name: 'Theme: system' }).click();
  await page.reload();
  await page.getByRole('button', { name: 'Theme: light' }).waitFor();
  assert.equal(await background(), light);
}

await walk(async (tab) => {
  const { page } = tab;
  for (const [name, path, title, ...texts] of VIEWS) {
    await tab.open(path, title);
    await tab.shows(...texts);
    await tab.isLive();
    assert.equal(await page.getByRole('alert').count(), name === 'not-mirrored' ? 1 : 0, name);
    await tab.shoot(name);
    const wide = page.viewportSize();
    await page.setViewportSize({ width: 390, height: 800 });
    await tab.shoot(`narrow-${name}`);
    await until(`${name} fits the window`, () =>
      page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
    );
    await page.setViewportSize(wide);
  }
  await mesh(tab);
  await query(tab);
  await editWithoutMutations(tab);
  await themes(tab);
});
