// The demo's fleet: its views, the way into a cluster and back, and what a cluster's console says of its state.

import assert from 'node:assert/strict';

import { request, until, url, walk } from './browser.js';

const names = (tab) => tab.page.locator('tbody tr .cluster').allInnerTexts();
const lists = (tab, ...expected) =>
  until(`it lists ${expected}`, async () => String(await names(tab)) === String(expected));
const says = (tab, text) => until(`the bar says ${text}`, async () => (await tab.text('#liveness')) === text);

async function clusters(tab) {
  await tab.open('/', 'Fleet');
  await tab.shows('6 clusters', 'which is fleet.maxObjects', 'check its relay', 'The next wave waits for staging.');
  await tab.shoot('fleet');
  await tab.page.locator('.tile', { hasText: 'Live' }).getByRole('link').click();
  await lists(tab, 'prod-eu', 'prod-us', 'staging', 'dev');
  await tab.link('All').click();
  await lists(tab, 'load-test', 'edge-oslo', 'prod-eu', 'prod-us', 'staging', 'dev');
  await tab.shoot('fleet-clusters');
  await tab.link('region=eu').click();
  await lists(tab, 'edge-oslo', 'prod-eu');
  await tab.page.getByLabel('Search by name').fill('PROD');
  await lists(tab, 'prod-eu');
  await tab.open('/clusters?selector=env%20in', 'Clusters');
  await tab.shows("the clusters' selector");
  await tab.lacks('Nothing matches');
}

async function attention(tab) {
  await tab.open('/', 'Fleet');
  await tab.link('BrokerMissing').click();
  await tab.isAt('Needs attention');
  await tab.shows('3 verdicts', '1 cluster did not answer', 'load-test: it is FAILED', 'Stale: edge-oslo');
  await tab.shoot('fleet-attention');
  await tab.link('Trigger shipping/print-label').click();
  await tab.isAt('Trigger print-label · edge-oslo');
  await tab.shows('edge-oslo is stale', 'check its relay');
  await says(tab, 'Stale');
  await tab.shoot('fleet-stale');
  await tab.link('Fleet').click();
  await tab.isAt('Fleet');
}

async function rollout(tab) {
  await tab.open('/rollouts/quota', 'quota');
  assert.match(await tab.text('.waves'), /env=dev\s+Done.*env=staging\s+Soaking.*the rest\s+Waiting\s+2 clusters/s);
  await lists(tab, 'dev', 'staging', 'prod-eu', 'prod-us');
  await tab.shoot('fleet-rollout');
  await tab.link('2 clusters').click();
  await lists(tab, 'prod-eu', 'prod-us');
  await tab.link('prod-eu').click();
  await tab.isAt('quota · prod-eu');
  await tab.isLive();
  await tab.shows('Awaits other clusters', 'The next wave waits for other clusters');
  await tab.shoot('fleet-member');
  await tab.link('See the fleet’s rollout').click();
  await tab.isAt('quota');
}

async function keyboard(tab) {
  await tab.open('/', 'Fleet');
  await tab.keyboard.type('gc');
  await tab.isAt('Clusters');
  await tab.keyboard.type('jj');
  assert.equal(await tab.focused(), 'edge-oslo');
  // A poll leaves the focus where it is.
  await tab.page.waitForResponse('**/graphql');
  assert.equal(await tab.focused(), 'edge-oslo');
  await tab.keyboard.type('/prod-u');
  await tab.keyboard.press('Enter');
  await tab.isAt('Overview · prod-us');
}

async function narrow(tab) {
  await tab.page.setViewportSize({ width: 375, height: 700 });
  assert.ok(await tab.fits());
  await tab.shoot('fleet-narrow-member');
  await tab.open('/', 'Fleet');
  assert.ok(await tab.fits());
  await tab.shoot('fleet-narrow');
  await tab.page.setViewportSize({ width: 1360, height: 800 });
}

async function trouble(tab) {
  tab.expected.push(/status of (404|503)/);
  await tab.page.goto(`${url}/clusters/load-test/`);
  await tab.shows('which is fleet.maxObjects');
  await says(tab, 'Failed');
  await tab.shoot('fleet-failed');
  await tab.page.goto(`${url}/clusters/nowhere`);
  await tab.shows('the fleet has no cluster of that name');

  await tab.link('Fleet').click();
  await tab.isAt('Fleet');
  tab.expected.push(/ERR_/);
  await request('stop');
  await tab.shows('chandler does not answer.', 'What is shown may be out of date.');
  await says(tab, 'Not connected');
}

await walk(async (tab) => {
  for (const part of [clusters, attention, rollout, keyboard, narrow, trouble]) await part(tab);
});
