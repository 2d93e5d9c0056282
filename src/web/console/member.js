// What a cluster's console has in addition on a hub: the cluster's name and state, and the way back to the fleet.

import { Refusal, post } from './api.js';
import { h, redraw } from './dom.js';
import { CLUSTER_STATES, asSentence } from './fleet-parts.js';
import { HUB } from './hub.js';
import { lockOut, useToken } from './loader.js';
import { logo, notice } from './parts.js';
import { hasToken, hubCredentials } from './tokens.js';

const STATE = 'query($name: String!) { clusters(names: [$name]) { name state reason } }';
const POLL_MS = 10_000;

/** @type {ClusterHealth | 'asking' | 'hidden' | 'unanswered'} */
let health = 'asking';

/**
 * Silence makes a cluster stale, so no pulse tells of it.
 * @param {string} name
 */
async function pollHealth(name) {
  try {
    const operation = { query: STATE, variables: { name } };
    /** @type {Answer<{clusters: ClusterHealth[]}>} */
    const { data, errors } = await post(
      new URL('../../graphql', document.baseURI),
      hubCredentials(),
      operation,
      AbortSignal.timeout(POLL_MS),
    );
    health = data.clusters?.[0] ?? (errors.length ? 'unanswered' : 'hidden');
  } catch (error) {
    health = error instanceof Refusal && [401, 403].includes(error.status) ? 'hidden' : 'unanswered';
    // The same token would be refused again.
    if (health === 'hidden') return redraw();
  }
  redraw();
  setTimeout(pollHealth, POLL_MS, name);
}

/** @returns {[import('./parts.js').Tone, string]} For a console whose own connection is sound. */
function liveness() {
  if (typeof health === 'string') return ['plain', health === 'asking' ? 'Connecting' : 'State unknown'];
  const { tone, text } = CLUSTER_STATES[health.state];
  return [tone, text];
}

function warning() {
  if (health === 'unanswered') return notice('warn', 'The hub does not say whether this cluster is up to date.');
  if (typeof health === 'string' || health.state === 'LIVE') return null;
  const { tone, consequence } = CLUSTER_STATES[health.state];
  return notice(
    tone,
    h('p', null, `${health.name} ${consequence}`),
    health.reason && h('p.muted', null, asSentence(health.reason)),
  );
}

/**
 * @param {Site<Session>} site
 * @param {string} name
 * @returns {Site<Session>}
 */
export function asMember(site, name) {
  pollHealth(name);
  const fleet = HUB?.pathname;
  const brand = h(
    'div.brand.member',
    null,
    h('a', { href: fleet }, logo(24), 'Fleet'),
    h('span', { 'aria-hidden': 'true' }, '/'),
    h('strong', { id: 'cluster', title: name }, name),
  );
  let isOptional = false;
  const askForToken = () => {
    isOptional = true;
    lockOut(null);
  };
  const otherWays = () =>
    h(
      'div.actions',
      null,
      h('a.button', { href: fleet }, 'Go to the fleet'),
      (isOptional || hasToken()) && h('button', { type: 'button', onclick: () => useToken(null) }, 'Go on without one'),
    );
  const advice = `Paste your token for ${name}. It is sent for this cluster alone. A token for the hub belongs on the fleet’s page.`;
  const scheme = { name: 'Member', text: `Have ${name} judge it, even if the hub knows it too` };

  /** @type {Site<Session>['surroundings']} */
  function surroundings(standing) {
    const own = site.surroundings(standing);
    const { session, isLive, failure } = standing;
    const hasFailed = typeof health !== 'string' && health.state === 'FAILED';
    // Only a member that the hub can reach can judge a token.
    const takesToken = session ? session.status.access !== 'none' : Boolean(failure) && !hasFailed;
    return {
      brand,
      liveness: hasFailed || (isLive && !failure) ? liveness() : failure ? ['warn', 'Not live'] : own.liveness,
      // A failure says why already.
      warnings: [!(failure && (hasFailed || health === 'unanswered')) && warning(), own.warnings],
      colophon: [
        own.colophon,
        health === 'hidden' && h('span', null, 'Only the hub’s readers are told whether this cluster still reports.'),
        takesToken &&
          h('button.quiet', { key: 'token', type: 'button', onclick: askForToken }, `Use a token for ${name}`),
      ],
    };
  }
  return {
    ...site,
    name: `${name} · chandler`,
    signIn: { title: `Sign in to ${name}`, advice, scheme, otherWays },
    surroundings,
  };
}
