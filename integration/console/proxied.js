// Behind a proxy that adds the token, as oauth2-proxy does, and serves the console under a prefix.

import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';

import { request, url, walk } from './browser.js';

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
proxy.on('upgrade', (incoming, socket) => {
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
}, `http://127.0.0.1:${proxy.address().port}/chandler`);
process.exit();
