// Behind a proxy that adds the token, as oauth2-proxy does, and serves the console under a prefix.
// As Knative's queue-proxy does, it cuts WebSockets.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';

import { request, until, url, walk } from './browser.js';

const token = await request('token');
const { hostname, port } = new URL(url);
const forwarded = (incoming) => ({
  path: incoming.url.replace('/chandler', ''),
  headers: { ...incoming.headers, 'x-forwarded-access-token': token },
});

const proxy = http.createServer((incoming, response) => {
  const onward = http.request({ hostname, port, method: incoming.method, ...forwarded(incoming) }, (answer) => {
    answer.pipe(response.writeHead(answer.statusCode, answer.headers));
  });
  incoming.pipe(onward.on('error', () => response.destroy()));
});
const sockets = [];
proxy.on('upgrade', (incoming, socket) => {
  sockets.push(socket);
  const { path, headers } = forwarded(incoming);
  const onward = net.connect(port, hostname).on('error', () => socket.destroy());
  onward.write(
    [`GET ${path} HTTP/1.1`, ...Object.entries(headers).map((pair) => pair.join(': ')), '', ''].join('\r\n'),
  );
  socket
    .on('error', () => onward.destroy())
    .pipe(onward)
    .pipe(socket);
});
await once(proxy.listen(0, '127.0.0.1'), 'listening');

await walk(async (tab) => {
  await tab.open('/namespaces', 'Namespaces');
  await tab.isLive();
  await tab.shows('1 namespace', 'Signed in as system:serviceaccount:shop:dev');
  await tab.lacks('rival', 'Sign out');

  await tab.open('/query', 'Query');
  await tab.page.fill('#text', 'subscription { watch(schema: "services/v1", namespace: "shop") { type } }');
  await tab.keyboard.press('Control+Enter');
  await tab.shows('Watching, newest of 2 messages');
  await tab.page.evaluate(() => {
    const liveness = document.querySelector('#liveness');
    const note = () => (globalThis.wasNotLive ||= liveness.textContent !== 'Live');
    new MutationObserver(note).observe(liveness, { childList: true, characterData: true, subtree: true });
  });
  // Only a connection that has lasted is opened again at once.
  await tab.page.waitForTimeout(2500);
  for (const socket of sockets.splice(0)) socket.destroy();
  await until('both subscriptions are back', () => sockets.length === 2);
  await tab.shows('Watching, newest of 4 messages');
  assert.ok(!(await tab.page.evaluate(() => globalThis.wasNotLive)));
}, `http://127.0.0.1:${proxy.address().port}/chandler`);
process.exit();
