// 10,000 namespaces, each with a Broker. No view may fetch or draw more than a page of them.

import assert from 'node:assert/strict';

import { request, walk } from './browser.js';

await walk(async (tab) => {
  const { page } = tab;
  const [sizes, times] = [[], []];
  page.on('response', (response) =>
    sizes.push(
      response.body().then(
        (body) => body.length,
        () => 0,
      ),
    ),
  );
  await tab.open('/query', 'Query');
  for (const [path, title, text] of [
    ['/', 'Overview', '10,000'],
    ['/namespaces', 'Namespaces', '50 of 10,000'],
    ['/namespaces/team-7777', 'team-7777', 'Broker default'],
    ['/effects', 'Effects', '50 of 10,000'],
    ['/verdicts', 'Verdicts', '50 of '],
    ['/objects/brokers.eventing.knative.dev/v1', 'brokers', '50 of 10,000'],
    ['/rules', 'Rules', '10,000'],
    ['/rules/brokers', 'brokers', '10,000 selected'],
    ['/mesh', 'Event mesh', 'Search for a type'],
    ['/mesh?search=m-777', 'Event mesh', 'team-7779'],
    ['/mesh?namespace=team-7777', 'Event mesh', 'default'],
  ]) {
    const started = performance.now();
    await tab.open(path, title);
    await tab.shows(text);
    times.push(`${path} ${Math.round(performance.now() - started)} ms`);
    assert.ok((await page.locator('*').count()) < 1500, path);
  }

  await tab.open('/namespaces', 'Namespaces');
  await page.getByRole('link', { name: 'Next page' }).click();
  await tab.shows('team-0050', 'team-0099');
  await tab.lacks('team-0049');
  await tab.shoot('paged');
  await page.getByLabel('Search by name').fill('9876');
  await tab.shows('team-9876', '1 namespace');
  assert.ok(Math.max(...(await Promise.all(sizes))) < 100_000);
  await request(times.join(', '));
});
