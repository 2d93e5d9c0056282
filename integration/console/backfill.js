// A slow backfill has a notice on every page, which goes when it has ended.

import assert from 'node:assert/strict';

import { request, walk } from './browser.js';

await walk(async (tab) => {
  await tab.signIn(await request('token'));
  await tab.shows('A backfill is under way');
  assert.match(await tab.text('.warnings'), /\d+% is written, with about \d+ (seconds|minutes) to go/);
  await tab.shoot('backfill');
  await tab.page.getByRole('link', { name: 'See what is pending' }).click();
  await tab.shows('Pending: create');
  await request('speed up');
  await tab.lacks('A backfill is under way');
});
