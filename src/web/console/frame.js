// What surrounds every page: the way to the others, who is signed in, and whether to trust what is shown.

import { focus, h, redraw } from './dom.js';
import { jumpDialog, openJump } from './jump.js';
import { helpDialog, openHelp } from './keys.js';
import { icon, logo, notice } from './parts.js';
import { shown, to } from './routes.js';
import { hasToken } from './tokens.js';

const THEME = 'chandler.theme';
const THEMES = ['system', 'light', 'dark'];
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
 * @template S
 * @param {Site<S>} site
 * @param {Standing<S>} standing
 * @param {() => void} signOut
 * @param {Child} content
 */
export function frame(site, standing, signOut, content) {
  const [section] = shown().path;
  const here = site.tabs.find(({ path }) => path[0] === section) ?? site.tabs[0];
  const tabs = site.tabs.map((tab) => h('a', { href: to(tab.path), 'aria-current': tab === here && 'page' }, tab.text));
  const {
    brand,
    liveness: [tone, liveness],
    warnings,
    colophon,
  } = site.surroundings(standing);
  const { failure } = standing;
  const theme = `Theme: ${dataset.theme}`;
  return [
    h('button.skip', { type: 'button', onclick: () => focus('title') }, 'Skip to the content'),
    h(
      'header.bar',
      null,
      h(
        'div',
        null,
        brand ?? h('a.brand', { href: to([]) }, logo(24), 'chandler'),
        h('nav', { 'aria-label': 'Main' }, tabs),
        h(
          'div.actions',
          null,
          h(
            'button.goto',
            { type: 'button', 'aria-label': 'Go to', onclick: () => openJump(site) },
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
        warnings,
      ),
      content,
    ),
    h(
      'footer.colophon',
      null,
      colophon,
      h('button.quiet', { type: 'button', onclick: openHelp }, 'Keyboard shortcuts', h('kbd', null, '?')),
    ),
    jumpDialog(site),
    helpDialog(site),
  ];
}
