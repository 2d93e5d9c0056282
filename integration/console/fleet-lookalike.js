// A worker of one cluster, which a proxy serves under the prefix that a hub gives its members.

import assert from 'node:assert/strict';

import { url, walk } from './browser.js';

const PREFIX = '/clusters/prod';

await walk(async (tab) => {
  const { page } = tab;
  await page.routeWebSocket('**/graphql', () => {});
  await page.route('**/*', async (route) =>
    route.fulfill({ response: await route.fetch({ url: route.request().url().replace(PREFIX, '') }) }),
  );
  await page.addInitScript(() => sessionStorage.setItem('chandler.token /', 'of-a-hub'));
  await tab.open('/', 'Overview');
  await tab.lacks('Fleet', 'Sign out');
  assert.equal(await page.locator('#cluster').count(), 0);
  await page.unrouteAll({ behavior: 'ignoreErrors' });
}, url + PREFIX);
