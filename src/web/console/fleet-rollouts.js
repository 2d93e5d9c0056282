// The rollouts across the clusters that the hub writes to: their waves, what they wait for, and each cluster's step.

import { ask } from './api.js';
import { h } from './dom.js';
import { chips, choice, filter, pager } from './filters.js';
import { clusterBadge, clusterLink, clusterLinks, pageOf } from './fleet-parts.js';
import { badge, card, count, empty, heading, icon, notice, table } from './parts.js';
import { to, toRule } from './routes.js';

export const ROLLOUTS =
  'rollouts { name revision waves openWaves waitsFor clusters { cluster state wave wavesBegun message } }';

/** @type {Record<string, [import('./parts.js').Tone, string]>} The most pressing first. */
const STEPS = {
  failed: ['bad', 'Failed'],
  paused: ['warn', 'Paused'],
  awaiting_approval: ['warn', 'Awaits approval'],
  unknown: ['warn', 'Unknown'],
  writing: ['info', 'Being written'],
  soaking: ['info', 'Soaking'],
  starting: ['info', 'Starting'],
  awaiting_clusters: ['plain', 'Awaits other clusters'],
  complete: ['good', 'Done'],
};
/** @type {[import('./parts.js').Tone, string]} */
const WAITING = ['plain', 'Waiting'];
const ORDER = Object.keys(STEPS);

/** @param {string} state */
const stepOf = (state) => STEPS[state] ?? STEPS.unknown;

/**
 * The steps that some cluster is at, the most pressing first.
 * @param {ClusterRollout[]} clusters
 */
function stepsOf(clusters) {
  const byState = Map.groupBy(clusters, ({ state }) => state);
  return [...byState].sort(([one], [other]) => ORDER.indexOf(one) - ORDER.indexOf(other));
}

/**
 * @param {FleetRollout} rollout
 * @param {string} state
 */
function namesAt({ clusters }, state) {
  return clusters.filter((each) => each.state === state).map(({ cluster }) => cluster);
}

/** @param {FleetRollout} rollout */
export function isComplete({ clusters }) {
  return clusters.every(({ state }) => state === 'complete');
}

/** @param {FleetRollout} rollout */
function rolloutBadge(rollout) {
  if (isComplete(rollout)) return badge('good', 'Complete');
  const state = ['failed', 'paused', 'awaiting_approval'].find((each) => namesAt(rollout, each).length);
  return state ? badge(...STEPS[state]) : badge('info', 'Rolling out');
}

/**
 * A wave is as far as the most pressing of the clusters that are at work in it.
 * @param {FleetRollout} rollout
 * @param {number} index
 * @returns {[import('./parts.js').Tone, string]}
 */
function waveStep(rollout, index) {
  const { openWaves, waitsFor } = rollout;
  if (isComplete(rollout)) return STEPS.complete;
  if (index >= openWaves) return WAITING;
  // The rollout may go on without a cluster that is out of reach.
  const awaited = new Set(waitsFor);
  const clusters = rollout.clusters.filter(
    ({ cluster, state, wave }) => wave <= index && (state !== 'unknown' || awaited.has(cluster)),
  );
  const isAtWork = (/** @type {ClusterRollout} */ { state, wave, wavesBegun }) =>
    state === 'awaiting_approval'
      ? wavesBegun === index
      : !['complete', 'awaiting_clusters'].includes(state) && Math.max(wave, wavesBegun - 1) === index;
  const [first] = stepsOf(clusters.filter(isAtWork));
  if (first) return stepOf(first[0]);
  const past = clusters.filter(({ wavesBegun }) => wavesBegun > index).length;
  if (!clusters.length) return ['plain', 'No clusters'];
  if (past === clusters.length) return STEPS.complete;
  return past ? ['info', 'Done in some'] : WAITING;
}

/** @param {FleetRollout} rollout */
function waves(rollout) {
  const wave = (/** @type {string} */ label, /** @type {number} */ index) => {
    const [tone, text] = waveStep(rollout, index);
    const size = rollout.clusters.filter((each) => each.wave === index).length;
    const href = to(['rollouts', rollout.name], { wave: String(index + 1) });
    return h(
      'li',
      { class: tone },
      h('code', null, label),
      h('small', null, icon(tone), text, size > 0 && h('a', { href }, count(size, 'cluster'))),
    );
  };
  return h('ol.waves', { 'aria-label': 'Waves' }, rollout.waves.map(wave));
}

/** @param {FleetRollout} rollout */
function hold(rollout) {
  const { name, revision, waitsFor, clusters } = rollout;
  if (isComplete(rollout))
    return notice('good', 'Of the clusters that you may see, all that the hub writes to have this revision.');
  const links = (/** @type {string[]} */ names) => clusterLinks(`rollout ${name}`, names, toRule(name));
  const [failed, paused] = [namesAt(rollout, 'failed'), namesAt(rollout, 'paused')];
  if (failed.length) {
    return notice(
      'bad',
      'It has failed in ',
      links(failed),
      '. No other wave begins. Restore the last completed revision, or put the cause right.',
    );
  }
  if (paused.length) return notice('warn', 'It is paused in ', links(paused), '.');
  if (namesAt(rollout, 'awaiting_approval').length) {
    return notice(
      'warn',
      'The next wave waits for approval. Add ',
      h('code', null, revision),
      ' to ',
      h('code', null, 'cluster.approvedRollouts'),
      ' in the hub’s config.',
      waitsFor.length > 0 && [' It also waits for ', links(waitsFor), '.'],
    );
  }
  if (waitsFor.length) return notice('info', 'The next wave waits for ', links(waitsFor), '.');
  const unfinished = clusters.filter(({ state }) => state !== 'complete').map(({ cluster }) => cluster);
  return notice('info', 'It has yet to finish in ', links(unfinished), '.');
}

/** @param {FleetRollout} rollout */
export function rolloutCard(rollout) {
  const { name, clusters } = rollout;
  return card(
    `Rollout of ${name}`,
    [rolloutBadge(rollout), h('a', { href: to(['rollouts', name]) }, count(clusters.length, 'cluster'))],
    h('div.body', { 'data-row': true }, waves(rollout), hold(rollout)),
  );
}

/** @type {View<Hub>} */
export async function rollouts(_, signal) {
  /** @type {Answer<{rollouts: FleetRollout[]}>} */
  const { data, errors } = await ask(`{ ${ROLLOUTS} }`, {}, signal);
  const all = data.rollouts?.toSorted((one, other) => Number(isComplete(one)) - Number(isComplete(other)));
  const draw = () => [
    heading({ title: 'Rollouts', about: 'Only the clusters that the hub writes to take part.' }),
    all?.length === 0 && h('section.card', null, empty('None of those clusters reports a rollout.')),
    all?.map(rolloutCard),
  ];
  return { title: 'Rollouts', errors, draw };
}

/** @type {View<Hub>} */
export async function rollout({ path: [, name], params: { search = '', wave, step } }, signal) {
  /** @type {Answer<{rollouts: FleetRollout[], clusters: ClusterHealth[]}>} */
  const { data, errors } = await ask(`{ ${ROLLOUTS} clusters { name state } }`, {}, signal);
  const found = data.rollouts?.find((each) => each.name === name);
  const states = new Map(data.clusters?.map((each) => [each.name, each.state]));
  /** @type {[string, string][]} */
  const trail = [['Rollouts', to(['rollouts'])]];

  function draw() {
    if (!found)
      return heading({ title: name, trail, about: data.rollouts && 'No cluster reports a rollout of this name.' });
    const matching = found.clusters.filter(
      (each) => each.cluster.includes(search.toLowerCase()) && (!wave || String(each.wave + 1) === wave),
    );
    const steps = stepsOf(matching);
    const chosen = steps.flatMap(([state, clusters]) => (!step || state === step ? clusters : []));
    const page = pageOf(chosen.sort((one, other) => one.wave - other.wave));
    /** @type {[string, string][]} */
    const options = steps.map(([state, { length }]) => [state, `${stepOf(state)[1]} ${length.toLocaleString('en')}`]);
    const row = (/** @type {ClusterRollout} */ { cluster, state, wave, wavesBegun, message }) => {
      const health = states.get(cluster) ?? 'LIVE';
      const hasPassed = state === 'awaiting_clusters' && wavesBegun > wave;
      const cells = [
        h('div.line', null, clusterLink(cluster, toRule(name)), health !== 'LIVE' && clusterBadge(health)),
        h('code', null, found.waves[wave]),
        [
          badge(...stepOf(state)),
          hasPassed && [' ', badge('good', 'Its wave has passed')],
          message && h('p.reason', null, message),
        ],
        `${wavesBegun} of ${found.waves.length}`,
      ];
      return { key: cluster, cells };
    };
    return [
      heading({
        title: [name, rolloutBadge(found)],
        trail,
        about: h('span', null, 'Revision ', h('code', null, found.revision)),
      }),
      card('Waves', null, h('div.body', null, waves(found), hold(found))),
      h(
        'div.tools',
        null,
        filter('search', 'Search by cluster', true),
        choice('step', [['', 'All'], ...options]),
        chips({ wave: wave && `Wave ${wave}` }),
      ),
      h(
        'section.card.clusters',
        null,
        chosen.length
          ? table(['Cluster', 'First wave', 'Step', '#Waves begun'], page.items.map(row))
          : empty('Nothing matches.'),
        pager(page),
      ),
    ];
  }
  return { title: name, errors, draw };
}
