// The demo without a mouse.

import assert from 'node:assert/strict';

import { until, walk } from './browser.js';

await walk(async (tab) => {
  const { keyboard } = tab;
  await tab.open('/', 'Overview');
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  assert.equal(await tab.focused(), 'title');
  await keyboard.press('Tab');
  assert.match(await tab.focused(), /^Need attention/);

  await keyboard.type('gn');
  await tab.isAt('Namespaces');
  await keyboard.type('jjjk');
  assert.equal(await tab.focused(), 'orders');
  await keyboard.type('fship');
  await tab.lacks('orders');
  assert.match(tab.page.url(), /#\/namespaces\?search=s/);
  await tab.shows('1 namespace');
  await keyboard.press('Escape');
  await keyboard.type('j');
  await keyboard.press('Enter');
  await tab.isAt('shipping');
  assert.equal(await tab.focused(), 'title');

  await keyboard.type('j');
  await keyboard.press('Enter');
  await tab.isAt('Trigger print-label');
  await keyboard.type('e');
  assert.equal(await tab.focused(), 'draft');
  await keyboard.type('# gn\n');
  await keyboard.press('Control+Enter');
  await tab.shows('+ # gn');
  assert.equal(await tab.focused(), 'outcome');

  await keyboard.type('/or');
  await until('namespaces are offered', async () => /orders.*reporting/s.test(await tab.text('#places')));
  await tab.shoot('jump');
  await keyboard.press('ArrowDown');
  await keyboard.press('Enter');
  await tab.isAt('reporting');

  await keyboard.type('gm');
  await tab.isAt('Event mesh');
  for (let presses = 0; !(await tab.page.locator('.node:focus').count()); presses++) {
    assert.ok(presses < 200, 'Tab reaches no node');
    await keyboard.press('Tab');
  }
  for (let step = 0; step < 4; step++) await keyboard.press('ArrowRight');
  const consumer = await tab.page.locator('.node:focus').getAttribute('title');
  await keyboard.press('Enter');
  await tab.shows('Delivered to by');
  assert.equal(await tab.page.locator('.node:focus').getAttribute('title'), consumer);
  await keyboard.press('Escape');
  await tab.lacks('Delivered to by');

  await keyboard.type('?');
  await tab.shows('Next and previous row');
  await tab.shoot('help');
  await keyboard.press('Escape');
  await tab.lacks('Next and previous row');
});
