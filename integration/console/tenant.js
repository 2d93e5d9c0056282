// A tenant of a real API server pastes a token, sees only its own, and edits through a dry run.

import assert from 'node:assert/strict';

import { request, walk } from './browser.js';

await walk(async (tab) => {
  const { page } = tab;
  const token = await request('token');
  tab.expected.push(/status of 401/);
  const signIn = async (text) => {
    await page.getByLabel('Token').fill(text);
    await tab.keyboard.press('Enter');
  };
  await tab.open('/namespaces', 'Sign in');
  await tab.shoot('sign-in');
  await signIn('made-up-token');
  await page.getByRole('alert').waitFor();
  await signIn(` Bearer ${token} `);
  await tab.isAt('Namespaces');
  await tab.isLive();
  await tab.shows('1 namespace', 'shop', 'Signed in as system:serviceaccount:shop:dev');
  await tab.lacks('rival');
  await page.reload();
  await page.getByRole('link', { name: 'shop' }).click();
  await tab.shows('Broker default', 'Applied');
  assert.equal(await page.getByRole('alert').count(), 0);
  await tab.shoot('tenant');
  await tab.open('/objects/services/v1/rival/web', 'web');
  await page.getByRole('alert').first().waitFor();
  await tab.lacks('targetPort');

  await tab.open('/objects/services/v1/shop/web', 'Service web');
  await tab.press('Edit');
  await tab.edit('targetPort: 8080', 'targetPort: 99999');
  await tab.press('Dry run');
  await tab.shows('spec.ports[0].targetPort 99999 will not do: must be between 1 and 65535');
  await tab.edit('targetPort: 99999', 'targetPort: 9090');
  await tab.press('Dry run');
  await tab.shows('What the dry run would change', 'kubectl patch');
  assert.deepEqual(
    (await page.locator('del, ins').allInnerTexts()).map((line) => line.replace(/\s+/g, ' ').trim()),
    ['- targetPort: 8080', '+ targetPort: 9090'],
  );
  await tab.shoot('dry-run');
  assert.equal(await request('port'), '8080');

  // Any further change takes the offer to apply away, until it too has been tried.
  await tab.edit('targetPort: 9090', 'targetPort: 9091');
  assert.equal(await tab.has('Apply'), 0);
  await tab.press('Dry run');
  await tab.press('Apply');
  await tab.shows('The API server took the change');
  assert.equal(await request('port'), '9091');
  await tab.press('Done');
  await tab.shows('targetPort: 9091');

  assert.ok(![...tab.requests, page.url()].some((address) => address.includes(token)));
  const stored = () =>
    page.evaluate(() => [Object.values(sessionStorage), Object.values(localStorage), document.cookie]);
  assert.deepEqual(await stored(), [[token], [], '']);
  await tab.press('Sign out');
  await tab.isAt('Sign in');
  await tab.lacks('targetPort');
  assert.deepEqual(await stored(), [[], [], '']);
});
