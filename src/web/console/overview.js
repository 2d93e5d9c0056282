// What needs attention, and the cluster in numbers.

import { PAGED, VERDICT, ask } from './api.js';
import { h } from './dom.js';
import { seeAll } from './filters.js';
import { card, count, countLink, empty, heading, icon, nothing, sum, tile } from './parts.js';
import { STATES, footingRows, kindCounts, verdictList } from './reasons.js';
import { to } from './routes.js';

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

/**
 * Each number opens the list that it counts.
 * @param {Summary} summary
 * @param {{attention: number, findings: number, notReady: number}} counts
 */
function tiles({ complete, namespaces, kinds, effects }, { attention, findings, notReady }) {
  const none = complete ? 'none' : 'none that is known';
  /** @type {(href: string, label: string, number: number, meaning: string, tone: string) => Child} */
  const trouble = (href, label, number, meaning, tone) =>
    tile(href, label, number, number ? meaning : none, number > 0 && tone);
  const states = effects.map(({ state, count }) =>
    countLink(count, to(['effects'], { state }), [count, ' ', STATES[state].text.toLowerCase()]),
  );
  return h(
    'div.tiles',
    null,
    trouble(to(['verdicts'], { attention: '1' }), 'Need attention', attention, 'somebody has to act', 'bad'),
    trouble(to(['not-ready']), 'Not ready', notReady, 'by their own status', 'warn'),
    trouble(to(['verdicts'], { planner: 'catalog' }), 'Mesh findings', findings, 'events that may go astray', 'warn'),
    tile(
      to(['effects']),
      'Effects',
      sum(effects.map((each) => each.count)),
      states.length ? states : 'nothing is claimed',
    ),
    tile(to(['namespaces']), 'Namespaces', namespaces, 'that you may see'),
    tile(to(['objects']), 'Objects', sum(kinds.map((kind) => kind.count)), `of ${count(kinds.length, 'kind')}`),
  );
}

/** @type {View} */
export async function overview(_, signal) {
  /** @type {Answer<{summary: Summary, verdicts: Paged<Verdict>, findings: Paged<Verdict>, kinds: Kind[]}>} */
  const {
    data: { summary, verdicts, findings, kinds },
    errors,
  } = await ask(QUERY, {}, signal);

  /** @param {Session} session */
  function draw({ status }) {
    const head = heading({
      title: status.cluster ? `Overview of ${status.cluster}` : 'Overview',
      about: ACCESS[status.access],
    });
    if (!summary || !verdicts || !findings) return head;
    const footing = footingRows(kinds, status);
    const attention = verdicts.total + footing.length;
    const notReady = sum(summary.kinds.map((kind) => kind.notReady));
    const allClear = notReady
      ? empty(
          'No verdict needs attention, but ',
          h('a', { href: to(['not-ready']) }, count(notReady, 'object is', 'objects are'), ' not ready'),
          '.',
        )
      : h('p.empty.clear', null, icon('good'), 'Nothing needs attention.');
    return [
      head,
      tiles(summary, { attention, findings: findings.total, notReady }),
      h(
        'div.columns',
        null,
        h(
          'div.stack',
          null,
          card(
            'Needs attention',
            seeAll(verdicts, 'verdicts', { attention: '1' }) || h('a', { href: to(['verdicts']) }, 'All verdicts'),
            footing.length > 0 && h('ul.rows', null, footing),
            verdicts.total > 0 && verdictList(verdicts.items),
            !attention && (verdicts.complete ? allClear : nothing(verdicts, '')),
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
