// Which token goes where, over HTTP and over WebSocket. The hub accepts one token at a time, which the walk chooses.

import assert from 'node:assert/strict';

import { request, until, url, walk } from './browser.js';

await walk(async (tab) => {
  const { page } = tab;
  tab.expected.push(/status of 401/);
  /** Each is a path and the Authorization that went to it. */
  const sent = new Set();
  const note = (address, value) => value && sent.add(`${new URL(address).pathname} ${value}`);
  page.on('request', (each) => note(each.url(), each.headers().authorization));
  page.on('websocket', (socket) =>
    socket.on('framesent', ({ payload }) => note(socket.url(), JSON.parse(payload).payload?.Authorization)),
  );
  const visit = async (path, title) => {
    await page.goto(url + path);
    await tab.isAt(title);
  };
  const paste = async (token) => {
    await page.getByLabel('Token', { exact: true }).fill(token);
    await tab.keyboard.press('Enter');
  };
  const stored = () => page.evaluate(() => [...Object.values(sessionStorage), ...Object.values(localStorage)].sort());

  await request('accept for-oslo');
  await visit('/clusters/edge-oslo/', 'Sign in · edge-oslo');
  await tab.shoot('fleet-sign-in');
  await paste('for-oslo');
  await tab.isAt('Overview · edge-oslo');
  // It is stale, and this reader cannot be told.
  await until('the state is unknown', async () => (await tab.text('#liveness')) === 'State unknown');
  await visit('/clusters/edge-oslo/#/query', 'Query · edge-oslo');
  await page.fill('#text', '{ typedForOslo }');
  await visit('/clusters/dev/', 'Sign in · dev');
  await tab.link('Go to the fleet').click();
  await tab.isAt('Sign in');

  await request('accept for-hub');
  await paste('for-hub');
  await tab.isAt('Fleet');
  await visit('/clusters/dev/#/query', 'Query · dev');
  await tab.isLive();
  assert.doesNotMatch(await page.inputValue('#text'), /typedForOslo/);
  assert.deepEqual(await stored(), ['for-hub', 'for-oslo']);

  // A cluster's own token comes first, and the hub's outlasts its refusal.
  await visit('/clusters/edge-oslo/', 'Sign in · edge-oslo');
  await page.getByRole('checkbox').check();
  await paste('only-oslo');
  await until('it was tried', () => sent.has('/clusters/edge-oslo/graphql Member only-oslo'));
  await until('it was refused', async () => (await stored()).length === 1);
  await tab.press('Go on without one');
  await tab.shows('edge-oslo is stale');

  await tab.link('Fleet').click();
  await tab.isAt('Fleet');
  await tab.link('dev').click();
  await tab.isAt('Overview · dev');
  await page.evaluate(() => sessionStorage.setItem('chandler.token /clusters/staging/', 'for-staging'));
  await tab.press('Sign out');
  await tab.isAt('Sign in · dev');
  assert.deepEqual(await stored(), []);
  await page.goBack();
  await tab.isAt('Sign in');

  assert.deepEqual([...sent].sort(), [
    '/clusters/dev/graphql Hub for-hub',
    '/clusters/edge-oslo/graphql Bearer for-oslo',
    '/clusters/edge-oslo/graphql Hub for-hub',
    '/clusters/edge-oslo/graphql Member only-oslo',
    '/graphql Bearer for-hub',
  ]);
});
