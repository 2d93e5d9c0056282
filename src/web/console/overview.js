// What needs attention, and the cluster in numbers.

import { PAGED, VERDICT, ask } from './api.js';
import { h } from './dom.js';
import { badge, card, count, heading, icon, nothing, seeAll } from './parts.js';
import { STATES, kindCounts, verdictList } from './reasons.js';
import { to, toKind } from './routes.js';

const QUERY = `{
  summary {
    complete namespaces attention
    kinds { schema kind count ready notReady }
    effects { state count }
  }
  verdicts(attention: true, first: 20) { ${PAGED} items ${VERDICT} }
  findings: verdicts(planner: "catalog", first: 5) { ${PAGED} items ${VERDICT} }
  kinds { schema state message needsAttention }
}`;

const ACCESS = {
  none: 'chandler has no access to the cluster. It works from events, and plans without writing.',
  read: 'chandler reads the cluster, and plans without writing.',
  write: 'chandler reads the cluster, and writes what is claimed.',
};

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/**
 * @param {string} href
 * @param {string} label
 * @param {number} number
 * @param {Child} detail
 * @param {string | false} [tone]
 */
function tile(href, label, number, detail, tone) {
  return h(
    'a.tile',
    { key: label, href, class: tone },
    h('span', null, label),
    h('strong', null, number),
    h('small', null, detail),
  );
}

/**
 * @param {Summary} summary
 * @param {number} attention
 * @param {number} findings
 */
function tiles({ complete, namespaces, kinds, effects }, attention, findings) {
  const quiet = complete ? 'all is well' : 'as far as is known';
  const notReady = sum(kinds.map((kind) => kind.notReady));
  const states = effects
    .filter((each) => each.count)
    .map(({ state, count }) => `${count.toLocaleString('en')} ${STATES[state].text.toLowerCase()}`);
  return h(
    'div.tiles',
    null,
    tile(
      to(['verdicts'], { attention: '1' }),
      'Need attention',
      attention,
      attention ? 'somebody has to act' : quiet,
      attention > 0 && 'bad',
    ),
    tile(
      to(['mesh'], { problems: findings ? '1' : '' }),
      'Mesh findings',
      findings,
      findings ? 'events that may go astray' : quiet,
      findings > 0 && 'warn',
    ),
    tile(to(['effects']), 'Effects', sum(effects.map((each) => each.count)), states.join(', ') || 'nothing is claimed'),
    tile(to(['namespaces']), 'Namespaces', namespaces, 'that you may see'),
    tile(
      to(['objects']),
      'Objects',
      sum(kinds.map((kind) => kind.count)),
      notReady ? [notReady, ' not ready'] : `of ${count(kinds.length, 'kind')}`,
    ),
  );
}

/**
 * What is wrong with the worker's own footing.
 * @param {Kind[]} kinds
 * @param {string[]} permissions
 */
function footing(kinds, permissions) {
  const rows = [
    ...kinds.map(({ schema, message }) =>
      h(
        'li',
        { key: schema, 'data-row': true },
        h('div.line', null, h('a.ref', { href: toKind(schema) }, schema), badge('bad', 'Not listed')),
        h('p', null, message),
      ),
    ),
    ...permissions.map((permission) =>
      h(
        'li',
        { key: permission },
        h('div.line', null, h('span.ref', null, 'The worker lacks a permission'), badge('bad', 'Forbidden')),
        h('p', null, permission),
      ),
    ),
  ];
  return rows.length > 0 && h('ul.rows', null, rows);
}

/** @type {View} */
export async function overview(_, signal) {
  /** @type {Answer<{summary: Summary, verdicts: Paged<Verdict>, findings: Paged<Verdict>, kinds: Kind[]}>} */
  const {
    data: { summary, verdicts, findings, kinds },
    errors,
  } = await ask(QUERY, {}, signal);
  const troubled = (kinds ?? []).filter((kind) => kind.needsAttention);

  /** @param {Session} session */
  function draw({ status }) {
    const head = heading({
      title: status.cluster ? `Overview of ${status.cluster}` : 'Overview',
      about: ACCESS[status.access],
    });
    if (!summary || !verdicts || !findings) return head;
    const attention = verdicts.total + troubled.length + status.missingPermissions.length;
    const allClear = verdicts.complete
      ? h('p.empty.clear', null, icon('good'), 'Nothing needs attention.')
      : nothing(verdicts, '');
    return [
      head,
      tiles(summary, attention, findings.total),
      h(
        'div.columns',
        null,
        h(
          'div.stack',
          null,
          card(
            'Needs attention',
            seeAll(verdicts, 'verdicts', { attention: '1' }) || h('a', { href: to(['verdicts']) }, 'All verdicts'),
            footing(troubled, status.missingPermissions),
            attention ? verdicts.total > 0 && verdictList(verdicts.items) : allClear,
          ),
          findings.total > 0 &&
            card(
              'Findings in the event mesh',
              seeAll(findings, 'verdicts', { planner: 'catalog' }),
              verdictList(findings.items),
            ),
        ),
        h(
          'div.stack',
          null,
          card(
            'Objects',
            h('a', { href: to(['objects']) }, 'All kinds'),
            summary.kinds.length
              ? kindCounts(summary.kinds)
              : nothing(summary, 'There are no objects that you may see.'),
          ),
        ),
      ),
    ];
  }
  return { title: 'Overview', errors, draw };
}
