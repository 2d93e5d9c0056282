// The clusters, the most pressing first. The hub selects by labels; the rest is chosen here, from its whole list.

import { ask } from './api.js';
import { h } from './dom.js';
import { choice, filter, pager } from './filters.js';
import { CLUSTER_STATES, asSentence, clusterBadge, clusterLink, pageOf } from './fleet-parts.js';
import { toCluster } from './hub.js';
import { ago, badge, count, countLink, empty, heading, table } from './parts.js';
import { to } from './routes.js';

const QUERY = `query($selector: String) {
  clusters(selector: $selector) { name state reason owner lastEvent objects attention complete access labels }
}`;
const ORDER = Object.keys(CLUSTER_STATES);

/** @param {Cluster[]} clusters By name, which then decides among equals. */
export function pressingFirst(clusters) {
  return clusters.toSorted(
    (one, other) =>
      ORDER.indexOf(one.state) - ORDER.indexOf(other.state) ||
      Number(!one.reason) - Number(!other.reason) ||
      other.attention - one.attention,
  );
}

/** @param {Cluster} cluster */
export function attentionLink({ name, attention }, text = attention.toLocaleString('en')) {
  return countLink(
    attention,
    toCluster(name, to(['verdicts'], { attention: '1' })),
    attention ? badge('bad', text) : text,
  );
}

/** @param {Cluster} cluster */
function row(cluster) {
  const { name, state, reason, owner, lastEvent, objects, complete, access, labels } = cluster;
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  const label = (/** @type {string} */ pair) =>
    h('li', null, h('a', { href: to(['clusters'], { selector: pair }) }, pair));
  const cells = [
    clusterLink(name),
    [
      h('div.line', null, clusterBadge(state), state === 'LIVE' && !complete && badge('warn', 'Incomplete')),
      reason && h('p.reason', null, asSentence(reason)),
    ],
    pairs.length > 0 && h('ul.labels', null, pairs.map(label)),
    h('span.muted', null, access),
    h('span.muted.owner', { title: owner }, owner ?? 'none'),
    ago(lastEvent) ?? h('span.muted', null, 'never'),
    objects,
    attentionLink(cluster),
  ];
  return { key: name, cells };
}

/** @type {View<Hub>} */
export async function clusters({ params: { search = '', selector, state } }, signal) {
  /** @type {Answer<{clusters: Cluster[]}>} */
  const { data, errors } = await ask(QUERY, { selector }, signal);
  const found = data.clusters?.filter(({ name }) => name.includes(search.toLowerCase()));
  const byState = Map.groupBy(found ?? [], (cluster) => String(cluster.state));
  const chosen = pressingFirst((state ? byState.get(state) : found) ?? []);
  /** @type {[string, string][]} */
  const states = Object.entries(CLUSTER_STATES)
    .toReversed()
    .map(([value, { text }]) => [value, `${text} ${(byState.get(value)?.length ?? 0).toLocaleString('en')}`]);

  function draw() {
    const page = pageOf(chosen);
    const columns = ['Cluster', 'State', 'Labels', 'Access', 'Replica', 'Last event', '#Objects', '#Attention'];
    return [
      heading({ title: 'Clusters', about: found && count(chosen.length, 'cluster') }),
      h(
        'div.tools',
        null,
        filter('search', 'Search by name', true),
        filter('selector', 'Labels, like env=prod'),
        choice('state', [['', 'All'], ...states]),
      ),
      found &&
        h(
          'section.card.clusters',
          null,
          chosen.length ? table(columns, page.items.map(row)) : empty('Nothing matches.'),
          pager(page),
        ),
    ];
  }
  return { title: 'Clusters', errors, draw };
}
