// The fleet at a glance. All of it comes from the hub's directory, so no cluster is asked.

import { ask } from './api.js';
import { h } from './dom.js';
import { COUNTS, HELD, groupTable, groupsOf, heldCard } from './fleet-attention.js';
import { attentionLink, pressingFirst } from './fleet-clusters.js';
import { CLUSTER_STATES, asSentence, clusterBadge, clusterLink, gaps } from './fleet-parts.js';
import { ROLLOUTS, isComplete, rolloutCard } from './fleet-rollouts.js';
import { card, count, empty, heading, icon, sum, tile } from './parts.js';
import { to } from './routes.js';

const QUERY = `{ clusters { name state reason objects attention complete ${COUNTS} } ${HELD} ${ROLLOUTS} }`;
/** Of the clusters and of the reasons, so many are shown. */
const SHOWN = 10;

/** @param {Cluster[]} clusters */
function tiles(clusters) {
  const states = Object.entries(CLUSTER_STATES)
    .toReversed()
    .map(([state, { text, tone, meaning }]) => {
      const { length } = clusters.filter((each) => each.state === state);
      return tile(to(['clusters'], { state }), text, length, length ? meaning : 'none', length > 0 && tone);
    });
  const attention = sum(clusters.map((each) => each.attention));
  const troubled = clusters.filter((each) => each.attention > 0).length;
  const detail = attention ? `in ${count(troubled, 'cluster')}` : 'none that is known';
  return h(
    'div.tiles',
    null,
    states,
    tile(to(['attention']), 'Need attention', attention, detail, attention > 0 && 'bad'),
  );
}

/** @param {Cluster} cluster */
function clusterRow(cluster) {
  const { name, state, reason, attention } = cluster;
  return h(
    'li',
    { key: name, 'data-row': true },
    h(
      'div.line',
      null,
      clusterLink(name),
      clusterBadge(state),
      attention > 0 && h('span.aside', null, attentionLink(cluster, `${count(attention, 'needs', 'need')} attention`)),
    ),
    reason && h('p', null, asSentence(reason)),
  );
}

/** @param {Cluster[]} clusters */
function attentionCard(clusters) {
  const groups = groupsOf(clusters);
  const missing = gaps(clusters);
  const isSure = clusters.every(({ state, complete, attention }) => state === 'LIVE' && complete && !attention);
  const none = isSure
    ? h('p.empty.clear', null, icon('good'), 'Nothing needs attention.')
    : empty('No verdict is known to need attention.');
  return card(
    'Needs attention',
    h('a', { href: to(['attention']) }, groups.length > SHOWN ? `All ${groups.length} reasons` : 'All verdicts'),
    groups.length ? groupTable(groups.slice(0, SHOWN)) : none,
    missing && h('footer', null, missing),
  );
}

/** @type {View<Hub>} */
export async function overview(_, signal) {
  /** @type {Answer<{clusters: Cluster[], heldDeletions: HeldDeletions[], rollouts: FleetRollout[]}>} */
  const {
    data: { clusters, heldDeletions, rollouts },
    errors,
  } = await ask(QUERY, {}, signal);

  function draw() {
    if (!clusters) return heading({ title: 'Fleet' });
    if (!clusters.length) {
      return [
        heading({ title: 'Fleet' }),
        h('section.card', null, empty('There are no clusters that you may see. A cluster joins once it has a topic.')),
      ];
    }
    const objects = sum(clusters.map((each) => each.objects));
    return [
      heading({
        title: 'Fleet',
        about: `${count(clusters.length, 'cluster')} that you may see, with ${count(objects, 'object')}.`,
      }),
      tiles(clusters),
      h(
        'div.columns',
        null,
        h(
          'div.stack',
          null,
          heldCard(heldDeletions ?? []),
          attentionCard(clusters),
          rollouts?.filter((each) => !isComplete(each)).map(rolloutCard),
        ),
        h(
          'div.stack',
          null,
          card(
            'Clusters',
            h('a', { href: to(['clusters']) }, clusters.length > SHOWN ? ['All ', clusters.length] : 'Details'),
            h('ul.rows', null, pressingFirst(clusters).slice(0, SHOWN).map(clusterRow)),
          ),
        ),
      ),
    ];
  }
  return { title: 'Fleet', errors, draw };
}
