// On the demo: every count opens a list of just that many, and Back returns to the filter and the place.

import assert from 'node:assert/strict';

import { until, walk } from './browser.js';

const ROWS = 'main .columns > .stack:first-child [data-row], main #page > .card [data-row]';

/** Follows each link of the page whose text starts or ends with a number. */
async function followCounts(tab, path, title) {
  const { page } = tab;
  await tab.open(path, title);
  const links = await page
    .locator('main a')
    .evaluateAll((all) => all.map((it) => [it.getAttribute('href'), it.innerText]));
  const counted = links.flatMap(([href, text]) => {
    const number = /^(\d+)(?: |$)|\s(\d+)$/.exec(text.trim());
    // The kinds are a list of counts, and not of objects.
    return number && href !== '#/objects' ? [[href, Number(number[1] ?? number[2])]] : [];
  });
  assert.ok(counted.length > 1, path);
  for (const [href, number] of counted) {
    await page.evaluate((address) => location.assign(address), href);
    await until(`${href} has ${number} rows`, async () => {
      const isBusy = await page.locator('#console[aria-busy]').count();
      return !isBusy && (await page.locator(ROWS).count()) === number;
    });
  }
}

async function back(tab) {
  const { page } = tab;
  await page.setViewportSize({ width: 1100, height: 400 });
  await tab.open('/verdicts', 'Verdicts');
  await page.getByLabel('Namespace', { exact: true }).fill('payments');
  await tab.keyboard.press('Enter');
  await tab.lacks('storefront');
  const last = page.locator('.rows a.ref').last();
  await last.scrollIntoViewIfNeeded();
  const place = () => page.evaluate(() => [scrollY, document.activeElement.getAttribute('href')]);
  await last.focus();
  const before = await place();
  assert.ok(before[0] > 0);
  await tab.keyboard.press('Enter');
  await tab.lacks('Why each subject');
  await page.goBack();
  await tab.isAt('Verdicts');
  assert.deepEqual(await place(), before);

  await page.getByRole('link', { name: 'Need attention' }).click();
  await page.getByLabel('Namespace', { exact: true }).fill('half-typed');
  await page.goBack();
  await until(
    'the filter is back',
    async () => (await page.getByLabel('Namespace', { exact: true }).inputValue()) === 'payments',
  );
}

/** While a tab's rows load, or cannot be loaded, those of the former tab do not pass for them. */
async function tabs(tab) {
  const { page } = tab;
  await tab.open('/effects?state=PLANNED', 'Effects');
  let refuse;
  const refusal = new Promise((resolve) => (refuse = resolve));
  await page.route('**/graphql', async (route) => {
    await refusal;
    await route.abort().catch(() => {});
  });
  tab.expected.push(/ERR_FAILED/);
  await page.getByRole('link', { name: 'Failed', exact: true }).click();
  await page.getByRole('button', { name: /^Theme/ }).click();
  assert.equal(await tab.text('.choice [aria-current]'), 'Planned');
  refuse();
  await tab.shows('chandler does not answer.');
  assert.equal(await page.locator('main [data-row]').count(), 0);
}

await walk(async (tab) => {
  for (const [path, title] of [
    ['/', 'Overview'],
    ['/namespaces', 'Namespaces'],
    ['/namespaces/payments', 'payments'],
    ['/verdicts', 'Verdicts'],
    ['/objects', 'Objects'],
    ['/rules', 'Rules'],
    ['/rules/quota', 'quota'],
  ]) {
    await followCounts(tab, path, title);
  }
  await back(tab);
  await tabs(tab);
});
