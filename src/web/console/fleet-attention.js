// What needs attention across the clusters: counts from the directory, verdicts from the clusters, and held deletions.

import { PAGED, PAGE_SIZE, REF, ask } from './api.js';
import { h } from './dom.js';
import { chips, filter, pager } from './filters.js';
import { clusterBadge, clusterLink, clusterLinks, gaps } from './fleet-parts.js';
import { toCluster } from './hub.js';
import { badge, card, copyButton, count, countLink, empty, heading, notice, refLink, table } from './parts.js';
import { to } from './routes.js';

export const COUNTS = 'verdicts { planner reason count }';
export const HELD = 'heldDeletions { planner approval clusters targets }';

const CLUSTERS = `query($selector: String) { clusters(selector: $selector) { name state complete ${COUNTS} } }`;
const VERDICTS = `query($clusters: [String!], $selector: String, $planner: String, $reason: String, $after: String) {
  page: verdicts(
    clusters: $clusters, clusterSelector: $selector, attention: true, planner: $planner, reason: $reason,
    first: ${PAGE_SIZE}, after: $after
  ) {
    ${PAGED} unanswered { cluster reason } items { cluster about ${REF} planner reason message }
  }
}`;
/** Each load asks many clusters. */
const IDLE_MS = 30_000;
/** Variables may have 32 KiB. Where the names are longer than this, every cluster with the labels is asked. */
const MAX_NAMES_BYTES = 24_000;

/** @typedef {{planner: string, reason: string, count: number, clusters: number}} Group */

/**
 * By planner and reason, the largest first.
 * @param {Cluster[]} clusters
 */
export function groupsOf(clusters) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const { planner, reason, count } of clusters.flatMap(({ verdicts }) => verdicts)) {
    const key = `${planner} ${reason}`;
    const group = groups.get(key) ?? { planner, reason, count: 0, clusters: 0 };
    group.count += count;
    group.clusters += 1;
    groups.set(key, group);
  }
  return [...groups.values()].sort((one, other) => other.count - one.count || one.reason.localeCompare(other.reason));
}

/**
 * @param {Group[]} groups
 * @param {Route['params']} [filters] Those that chose the clusters.
 */
export function groupTable(groups, filters) {
  const row = (/** @type {Group} */ { planner, reason, count, clusters }) => {
    const href = to(['attention'], { ...filters, planner, reason });
    const link = h('a.marked', { href }, h('span.dot.bad'), reason);
    return {
      key: `${planner} ${reason}`,
      cells: [link, h('span.muted', null, planner), clusters, countLink(count, href)],
    };
  };
  return table(['Reason', 'From', '#Clusters', '#Count'], groups.map(row));
}

/** @param {HeldDeletions[]} held */
export function heldCard(held) {
  const row = (/** @type {HeldDeletions} */ { planner, approval, clusters, targets }) =>
    h(
      'li',
      { key: planner, 'data-row': true },
      h(
        'div.line',
        null,
        h(
          'span.ref',
          null,
          `${planner} would delete ${count(targets, 'target')} in ${count(clusters.length, 'cluster')}`,
        ),
        badge('bad', 'Held'),
      ),
      h('p', null, clusterLinks(`held ${planner}`, clusters, to(['effects'], { planner }))),
      h(
        'p',
        null,
        'If that is a mistake, undo its cause. To go ahead, add this to ',
        h('code', null, 'cluster.approvedDeletes'),
        ' in the hub’s config. It also holds for clusters that you may not see.',
      ),
      h('div.command', null, h('pre', null, approval), copyButton(approval, 'the approval')),
    );
  return held.length > 0 && card('Held deletions', null, h('ul.rows', null, held.map(row)));
}

/**
 * @param {FleetVerdicts['items']} verdicts
 * @param {Cluster[]} clusters
 */
function verdictRows(verdicts, clusters) {
  const states = new Map(clusters.map(({ name, state }) => [name, state]));
  const row = (/** @type {FleetVerdicts['items'][0]} */ { cluster, about, planner, reason, message }) => {
    const state = states.get(cluster) ?? 'LIVE';
    return h(
      'li',
      { key: JSON.stringify([cluster, about, planner]), 'data-row': true },
      h(
        'div.line',
        null,
        refLink(about, null, toCluster(cluster)),
        badge('bad', reason),
        h('span.aside', null, planner, ' in ', clusterLink(cluster), state !== 'LIVE' && [' ', clusterBadge(state)]),
      ),
      h('p', null, message),
    );
  };
  return h('ul.rows', null, verdicts.map(row));
}

/** @type {View<Hub>} */
export async function attention({ params: { planner, reason, search = '', selector, after } }, signal) {
  /** @type {Answer<{clusters: Cluster[]}>} */
  const directory = await ask(CLUSTERS, { selector }, signal);
  const clusters = (directory.data.clusters ?? []).filter(({ name }) => name.includes(search.toLowerCase()));
  const isChosen = (/** @type {Cluster['verdicts'][0]} */ each) =>
    (!planner || each.planner === planner) && (!reason || each.reason === reason);
  // The counts of a cluster that is live and complete are current, so one without any need not be asked.
  const names = clusters
    .filter(({ state, complete, verdicts }) => state !== 'LIVE' || !complete || verdicts.some(isChosen))
    .map(({ name }) => name);
  const areTooMany = JSON.stringify(names).length > MAX_NAMES_BYTES;
  /** @type {Answer<{page: FleetVerdicts}>} */
  const {
    data: { page },
    errors,
  } = names.length
    ? await ask(VERDICTS, { clusters: areTooMany ? null : names, selector, planner, reason, after }, signal)
    : {
        data: { page: directory.data.clusters && { items: [], total: 0, next: null, complete: true, unanswered: [] } },
        errors: [],
      };
  const groups = groupsOf(clusters);

  const draw = () => [
    heading({ title: 'Needs attention', about: page && [count(page.total, 'verdict'), !page.complete && ' known'] }),
    h(
      'div.tools',
      null,
      filter('search', 'Search by cluster', true),
      filter('selector', 'Labels, like env=prod'),
      chips({ planner: planner && `From ${planner}`, reason }),
    ),
    areTooMany &&
      Boolean(search) &&
      notice('info', 'The search matches too many clusters, so the verdicts are not narrowed by it.'),
    gaps(clusters, page?.unanswered),
    h(
      'div.columns',
      null,
      h(
        'div.stack',
        null,
        page &&
          h(
            'section.card',
            { 'aria-label': 'Verdicts' },
            page.items.length
              ? verdictRows(page.items, directory.data.clusters ?? [])
              : empty(
                  page.complete && !page.next ? 'Nothing matches.' : 'None are known, but the answer is incomplete.',
                ),
            pager(page),
          ),
      ),
      h('div.stack', null, groups.length > 0 && card('By reason', null, groupTable(groups, { search, selector }))),
    ),
  ];
  return { title: 'Needs attention', errors: [...directory.errors, ...errors], idleMs: IDLE_MS, draw };
}
