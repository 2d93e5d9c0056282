// Changes reach the screen and disturb nothing; text stays text; a worker that goes away is reported, and found again.

import assert from 'node:assert/strict';

import { request, send, walk } from './browser.js';

const namespace = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
const service = (metadata, port = 80) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'web', namespace: 'orders', ...metadata },
  spec: { ports: [{ port }], type: 'ClusterIP' },
});

async function undisturbed(tab) {
  const { page, keyboard } = tab;
  await tab.open('/namespaces', 'Namespaces');
  await tab.isLive();
  await page.setViewportSize({ width: 1000, height: 300 });
  await keyboard.type('jjjjjj');
  const place = async () => [
    await tab.focused(),
    await page.evaluate(() => document.activeElement.getBoundingClientRect().top),
  ];
  const before = await place();
  assert.ok(await page.evaluate(() => scrollY > 0));
  await send(namespace('warehouse'));
  await tab.shows('warehouse');
  assert.deepEqual(await place(), before);
  await send(namespace('warehouse'), 'delete');
  await tab.lacks('warehouse');
  await page.setViewportSize({ width: 1360, height: 800 });

  await send(service({}));
  await tab.open('/objects/services/v1/orders/web', 'Service web');
  await tab.press('Edit');
  await tab.edit('port: 80', 'port: 81');
  const draft = () =>
    page.evaluate(() => [
      document.activeElement.id,
      document.activeElement.value,
      document.activeElement.selectionStart,
    ]);
  const typed = await draft();
  await send(service({ labels: { tier: 'gold' } }));
  await tab.shows('The object has changed since you began.');
  assert.deepEqual(await draft(), typed);
  await tab.open('/', 'Overview');
  await page.goBack();
  await tab.press('Merge the change in');
  assert.match(await page.inputValue('#draft'), /tier: gold.*port: 81/s);
  await send(service({}, 82));
  await tab.shows('in lines that you changed too');
  await tab.press('Discard');
  await tab.press('Discard changes');
  await tab.shows('port: 82');
}

async function markup(tab) {
  const { page } = tab;
  const text = `<img src=x onerror=alert(1)><b id="planted">"'&amp;</b>`;
  const name = `<b id=planted>a&b#c?d"`;
  await send(
    service({
      labels: { note: text },
      annotations: { note: text, 'chandler.dev/exports': JSON.stringify([{ kind: text }]) },
    }),
  );
  await send({ ...service({}), metadata: { name, namespace: 'orders' } });
  const metadata = { name: 'odd', namespace: 'orders' };
  const reference = { apiVersion: 'eventing.knative.dev/v1', kind: 'Broker', name: 'default' };
  await send({
    apiVersion: 'eventing.knative.dev/v1beta2',
    kind: 'EventType',
    metadata,
    spec: { type: text, reference },
  });
  await send({
    apiVersion: 'eventing.knative.dev/v1',
    kind: 'Trigger',
    metadata,
    spec: { broker: 'default', subscriber: { uri: 'javascript:alert(1)' } },
  });
  const isText = async (...texts) => {
    await tab.shows(...texts);
    assert.equal(await page.locator('#planted, main img, a:not([href^="#/"])').count(), 0);
  };
  await isText(`note=${text}`, 'BadExport');
  await tab.open('/', 'Overview');
  await isText('BadExport', '<img src=x');
  await tab.open('/mesh', 'Event mesh');
  await isText(text, 'javascript:alert(1)');
  await tab.open('/objects/services/v1', 'services');
  await page.getByRole('link', { name }).click();
  await tab.isAt(`Service ${name}`);
  await isText('kubectl get');
  await tab.open(`/namespaces/${encodeURIComponent(text)}`, text);
  await isText(text);
}

async function outage(tab) {
  tab.expected.push(/ERR_CONNECTION|ERR_EMPTY_RESPONSE|WebSocket connection/);
  await tab.open('/namespaces', 'Namespaces');
  await tab.isLive();
  await request('stop');
  await tab.shows('Not live', 'chandler does not answer.', 'storefront');
  await tab.shoot('outage');
  await request('start empty');
  await tab.isLive();
  await tab.shows('The mirror is incomplete, so objects may be missing', 'None are known yet');
  await tab.lacks('chandler does not answer.', 'storefront');
  await send(namespace('first'));
  await tab.shows('first', 'known so far');
  await tab.open('/', 'Overview');
  await tab.lacks('Nothing needs attention');
  await tab.shoot('incomplete');
}

await walk(async (tab) => {
  await undisturbed(tab);
  await markup(tab);
  await outage(tab);
});
