// Makes the edits that `writing.rs` then compares with those of `kubectl edit`.

import { request, walk } from './browser.js';

await walk(async (tab) => {
  const { token, edits } = JSON.parse(await request('edits'));
  await tab.signIn(token);
  for (const namespace of ['console-client', 'console-server']) {
    for (const [schema, title, removed, anchor, added] of edits) {
      await tab.open('/', 'Overview');
      await tab.open(`/objects/${schema}/${namespace}/${title.split(' ')[1]}`, title);
      await tab.press('Edit');
      const lines = (await tab.page.inputValue('#draft')).split('\n').filter((line) => line !== removed);
      await tab.page.fill('#draft', lines.flatMap((line) => (line === anchor ? [line, added] : line)).join('\n'));
      await tab.press('Dry run');
      await tab.press('Apply');
      await tab.shows('The API server took the change');
    }
  }
});
