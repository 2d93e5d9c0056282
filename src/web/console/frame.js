// What surrounds every page: the way to the others, who is signed in, and whether to trust what is shown.

import { hasToken } from './api.js';
import { focus, h, redraw } from './dom.js';
import { PAGES, jumpDialog, openJump } from './jump.js';
import { helpDialog, openHelp } from './keys.js';
import { icon, notice } from './parts.js';
import { shown, to } from './routes.js';

const THEME = 'chandler.theme';
const THEMES = ['system', 'light', 'dark'];
const TABS = PAGES.slice(0, 6);
const { dataset } = document.documentElement;

try {
  dataset.theme = localStorage.getItem(THEME) ?? THEMES[0];
} catch {
  dataset.theme = THEMES[0];
}

function nextTheme() {
  dataset.theme = THEMES[(THEMES.indexOf(dataset.theme ?? '') + 1) % THEMES.length];
  try {
    localStorage.setItem(THEME, dataset.theme);
  } catch {
    // It then lasts as long as the page.
  }
  redraw();
}

/**
 * @param {{session: Session | null, isLive: boolean | null, failure: string | null, signOut: () => void}} state
 *   `isLive` is null until the first connection has succeeded or failed.
 * @param {Child} content
 */
export function frame({ session, isLive, failure, signOut }, content) {
  const [section] = shown().path;
  const here = TABS.find(({ path }) => path[0] === section) ?? TABS[0];
  const tabs = TABS.map((tab) => h('a', { href: to(tab.path), 'aria-current': tab === here && 'page' }, tab.text));
  const [tone, liveness] = isLive === null ? ['plain', 'Connecting'] : isLive ? ['good', 'Live'] : ['warn', 'Not live'];
  const { status, viewer } = session ?? {};
  const theme = `Theme: ${dataset.theme}`;
  return [
    h('button.skip', { type: 'button', onclick: () => focus('title') }, 'Skip to the content'),
    h(
      'header.bar',
      null,
      h(
        'div',
        null,
        h(
          'a.brand',
          { href: to([]) },
          h('img', { src: 'console/icon.svg', alt: '', width: 24, height: 24 }),
          'chandler',
        ),
        h('nav', { 'aria-label': 'Main' }, tabs),
        h(
          'div.actions',
          null,
          h(
            'button.goto',
            { type: 'button', 'aria-label': 'Go to', onclick: openJump },
            icon('search'),
            h('span', null, 'Go to…'),
            h('kbd', null, '/'),
          ),
          h('span.marked', { id: 'liveness', role: 'status' }, h('span.dot', { class: tone }), liveness),
          h(
            'button.quiet',
            { key: 'theme', type: 'button', title: theme, 'aria-label': theme, onclick: nextTheme },
            icon('theme'),
          ),
          hasToken() && h('button', { key: 'out', type: 'button', onclick: signOut }, 'Sign out'),
        ),
      ),
    ),
    h(
      'main',
      null,
      h(
        'div.stack.warnings',
        null,
        failure &&
          notice(
            'bad',
            h('p', null, failure),
            h('p.muted', null, content && 'What is shown may be out of date. ', 'The console keeps trying.'),
          ),
        !failure &&
          isLive === false &&
          notice('warn', 'Live updates are interrupted. The console refreshes every few seconds until they are back.'),
        status?.complete === false &&
          notice(
            'warn',
            'The mirror is incomplete, so objects may be missing from every list and count. ',
            h('a', { href: to(['objects']) }, 'See which kinds'),
          ),
        status?.paused && notice('warn', h('code', null, 'cluster.paused'), ' is set, so chandler writes nothing.'),
        status?.access === 'write' &&
          !status.writer &&
          notice('info', 'This replica is not the writer, so it may not know why a write failed.'),
      ),
      content,
    ),
    h(
      'footer.colophon',
      null,
      status && h('span', null, `chandler ${status.version}, instance ${status.instance}`),
      viewer?.username && h('span', null, 'Signed in as ', h('code', null, viewer.username)),
      h('button.quiet', { type: 'button', onclick: openHelp }, 'Keyboard shortcuts', h('kbd', null, '?')),
    ),
    jumpDialog(),
    helpDialog(),
  ];
}
