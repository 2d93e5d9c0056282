// The console of a hub: its views, and what its frame says. The fleet has no subscriptions, so each view is polled.

import { Refusal, ask, attempt } from './api.js';
import { h } from './dom.js';
import { attention } from './fleet-attention.js';
import { clusters } from './fleet-clusters.js';
import { overview } from './fleet-overview.js';
import { CLUSTER_STATES } from './fleet-parts.js';
import { rollout, rollouts } from './fleet-rollouts.js';
import { toCluster } from './hub.js';
import { matchingPages } from './jump.js';
import { start } from './loader.js';
import { notice } from './parts.js';

const PAGES = [
  { key: 'o', text: 'Fleet', path: [] },
  { key: 'c', text: 'Clusters', path: ['clusters'] },
  { key: 'a', text: 'Attention', path: ['attention'] },
  { key: 'r', text: 'Rollouts', path: ['rollouts'] },
];

/** @type {Site<Hub>['find']} */
async function find(part) {
  /** @type {Answer<{clusters: ClusterHealth[]}>} */
  const { data, errors } = part ? await attempt('{ clusters { name state } }', {}) : { data: {}, errors: [] };
  const found = (data.clusters ?? [])
    .filter(({ name }) => name.includes(part))
    .toSorted((one, other) => Number(other.name === part) - Number(one.name === part))
    .slice(0, 8)
    .map(({ name, state }) => ({
      text: name,
      sort: `Cluster, ${CLUSTER_STATES[state].text.toLowerCase()}`,
      href: toCluster(name),
    }));
  return { places: [...found, ...matchingPages(PAGES, part)], errors };
}

/** @type {Site<Hub>['askSession']} */
async function askSession(signal) {
  /** @type {Answer<{hub: Hub}>} */
  const { data, errors } = await ask('{ hub { version instance replica paused } }', {}, signal);
  if (!data.hub) throw new Refusal(errors[0]?.message ?? 'chandler gave no status.', 200);
  return data.hub;
}

/** @type {Site<Hub>['surroundings']} */
function surroundings({ session: hub, failure }) {
  return {
    liveness: failure ? ['warn', 'Not connected'] : hub ? ['good', 'Connected'] : ['plain', 'Connecting'],
    warnings: hub?.paused && notice('warn', h('code', null, 'cluster.paused'), ' is set, so the hub writes nothing.'),
    colophon: hub && h('span', null, `chandler ${hub.version}, instance ${hub.instance}, replica ${hub.replica}`),
  };
}

start({
  name: 'chandler',
  views: {
    '/0': overview,
    'clusters/1': clusters,
    'attention/1': attention,
    'rollouts/1': rollouts,
    'rollouts/2': rollout,
  },
  pages: PAGES,
  tabs: PAGES,
  findable: 'a cluster or a page',
  keys: [],
  signIn: {
    title: 'Sign in to the fleet',
    advice: [
      'Paste your token for the cluster that the hub runs in, or the one in ',
      h('code', null, 'query.tokenFile'),
      '. No member cluster gets to see it.',
    ],
  },
  idleMs: 5000,
  find,
  askSession,
  surroundings,
});
