// 1,000 clusters, whose answers are made up here. No view may draw more than a page of them, and text stays text.

import assert from 'node:assert/strict';

import { request, walk } from './browser.js';

const MARKUP = '<img src=x onerror=alert(1)>';
const LONG = `a-${'very-'.repeat(11)}long`;
const nameOf = (number) => (number === 0 ? LONG : `store-${String(number).padStart(3, '0')}`);
const stateOf = (number) =>
  number % 250 === 0 ? 'FAILED' : number % 25 === 1 ? 'STALE' : number % 100 === 2 ? 'CATCHING_UP' : 'LIVE';
const REASONS = {
  FAILED: `Its engine failed: ${MARKUP}`,
  STALE: 'It has sent nothing for 3 hours.',
  CATCHING_UP: 'It is being replayed.',
};

const clusters = Array.from({ length: 1000 }, (_, number) => {
  const verdicts = number % 3 ? [] : [{ planner: 'brokers', reason: `Reason${number % 14}`, count: 2 }];
  return {
    name: nameOf(number),
    state: stateOf(number),
    reason: REASONS[stateOf(number)] ?? null,
    owner: `http://10.0.0.${number % 3}:8080`,
    lastEvent: new Date().toISOString(),
    objects: 1000,
    attention: verdicts.length * 2,
    complete: true,
    access: 'write',
    labels: { env: number < 100 ? 'staging' : 'prod', region: `r${number % 7}` },
    verdicts,
  };
});
const names = clusters.map(({ name }) => name);
const rollout = {
  name: 'quota',
  revision: 'rev-0123456789ab',
  waves: ['clusters env=staging', 'clusters region=r1', 'the rest'],
  openWaves: 1,
  waitsFor: names.slice(0, 40),
  clusters: names.map((cluster, number) => ({
    cluster,
    state: number < 40 ? 'soaking' : number < 100 ? 'complete' : 'awaiting_clusters',
    wave: number < 100 ? 0 : number % 7 === 1 ? 1 : 2,
    wavesBegun: 1,
    message: number === 1 ? MARKUP : null,
  })),
};
const held = { planner: 'brokers', approval: 'fleet-5c0f5c0f5c0f', clusters: names.slice(100, 400), targets: 1200 };

function verdictsOf(asked) {
  const chosen = clusters.filter(({ name }) => asked.includes(name));
  const about = { schema: 'services/v1', kind: 'Service', namespace: 'shop', name: MARKUP };
  const items = chosen
    .filter(({ state }) => state !== 'FAILED')
    .flatMap(({ name, verdicts }) => verdicts.map((each) => ({ ...each, cluster: name, about, message: MARKUP })));
  const unanswered = chosen
    .filter(({ state }) => state === 'FAILED')
    .map(({ name, reason }) => ({ cluster: name, reason }));
  return { items: items.slice(0, 50), total: items.length, next: null, complete: false, unanswered };
}

await walk(async (tab) => {
  const { page } = tab;
  let asked = [];
  await page.route('**/graphql', (route) => {
    const { query, variables } = route.request().postDataJSON();
    const hub = { version: '0', instance: 'chandler', replica: 'one', paused: false };
    const isForVerdicts = query.includes('unanswered');
    if (isForVerdicts) asked = variables.clusters ?? clusters.map(({ name }) => name);
    if (JSON.stringify(variables).length > 32 << 10) return route.fulfill({ status: 400 });
    const data = isForVerdicts
      ? { page: verdictsOf(asked) }
      : { hub, clusters, rollouts: [rollout], heldDeletions: [held] };
    return route.fulfill({ json: { data } });
  });

  const times = [];
  for (const [path, title, ...texts] of [
    ['/', 'Fleet', '1,000 clusters', 'brokers would delete 1,200 targets in 300 clusters', held.approval, MARKUP],
    ['/clusters', 'Clusters', '50 of 1,000', 'Stale 40', MARKUP],
    ['/attention', 'Needs attention', '4 clusters did not answer', MARKUP],
    ['/rollouts', 'Rollouts', 'The next wave waits for', 'and 34 more'],
    ['/rollouts/quota', 'quota', '50 of 1,000', MARKUP],
  ]) {
    const started = performance.now();
    await tab.open(path, title);
    await tab.shows(...texts);
    times.push(`${path} ${Math.round(performance.now() - started)} ms`);
    assert.ok((await page.locator('*').count()) < 1500, path);
    assert.equal(await page.locator('main img').count(), 0, path);
    await tab.shoot(`fleet-large${path.replaceAll('/', '-')}`);
    await page.setViewportSize({ width: 375, height: 700 });
    assert.ok(await tab.fits(), path);
    await page.setViewportSize({ width: 1360, height: 800 });
  }

  await tab.open('/attention?planner=brokers&reason=Reason3', 'Needs attention');
  assert.ok(asked.includes('store-003') && asked.includes('store-250') && !asked.includes('store-006'));

  await tab.open('/', 'Fleet');
  await tab.card('Held deletions').getByRole('button', { name: 'Copy' }).click();
  await tab.shows('Copied');
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), held.approval);
  await tab.press('and 294 more');
  await tab.shows('store-399');

  await tab.open('/clusters?state=LIVE', 'Clusters');
  await tab.link('Next page').click();
  await tab.shows('First page', '50 of 946');
  await page.getByLabel('Search by name').fill('987');
  await tab.shows('store-987', '1 cluster');

  // The hub leaves out the clusters that a viewer may not see, so the rollout may be unfinished in others.
  rollout.clusters = rollout.clusters.filter(({ state }) => state === 'complete');
  await tab.open('/rollouts', 'Rollouts');
  await tab.shows('Of the clusters that you may see, all that the hub writes to have this revision.');

  // So many names are more than a request's variables may have.
  for (const cluster of clusters) Object.assign(cluster, { name: cluster.name.padEnd(63, 'x'), state: 'STALE' });
  await tab.open('/attention', 'Needs attention');
  await tab.shows('334 verdicts');
  await request(times.join(', '));
});
