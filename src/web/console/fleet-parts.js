// The pieces that the fleet's views share.

import { PAGE_SIZE } from './api.js';
import { h, redraw } from './dom.js';
import { toCluster } from './hub.js';
import { badge, count, notice } from './parts.js';
import { shown } from './routes.js';

/** How many clusters a sentence names before it folds the rest away. */
const NAMED = 6;

/**
 * The most pressing first.
 * @type {Record<ClusterState, {text: string, tone: import('./parts.js').Tone, meaning: string, consequence: string}>}
 */
export const CLUSTER_STATES = {
  FAILED: {
    text: 'Failed',
    tone: 'bad',
    meaning: 'no longer served',
    consequence: 'has failed, so the hub does not answer for it.',
  },
  STALE: {
    text: 'Stale',
    tone: 'warn',
    meaning: 'silent for too long',
    consequence: 'is stale, so what is shown may be out of date.',
  },
  CATCHING_UP: {
    text: 'Catching up',
    tone: 'info',
    meaning: 'not up to date yet',
    consequence: 'is catching up, so what is shown may be out of date or incomplete.',
  },
  LIVE: { text: 'Live', tone: 'good', meaning: 'up to date', consequence: 'is up to date.' },
};

/** @param {string} reason The hub words it as a clause. */
export function asSentence(reason) {
  return reason.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/(?<![.?!])$/, '.');
}

/** @param {ClusterState} state */
export function clusterBadge(state) {
  return badge(CLUSTER_STATES[state].tone, CLUSTER_STATES[state].text);
}

/**
 * @param {string} name
 * @param {string} [route]
 */
export function clusterLink(name, route) {
  return h('a.ref.cluster', { href: toCluster(name, route) }, name);
}

/** @type {Set<string>} The keys of the lists of names that the reader has unfolded. */
const unfolded = new Set();

/**
 * Links to clusters, for a sentence. The rest of a long list is drawn only on demand.
 * @param {string} key Tells this list from the others.
 * @param {string[]} names
 * @param {string} [route]
 */
export function clusterLinks(key, names, route) {
  const isLong = names.length > NAMED + 1;
  const isFolded = isLong && !unfolded.has(key);
  const onclick = () => {
    if (!unfolded.delete(key)) unfolded.add(key);
    redraw();
  };
  return h(
    'span.names',
    null,
    (isFolded ? names.slice(0, NAMED) : names).map((name, index) => [index > 0 && ', ', clusterLink(name, route)]),
    isLong && [
      ' ',
      h(
        'button.more',
        { type: 'button', 'aria-expanded': String(!isFolded), onclick },
        isFolded ? ['and ', names.length - NAMED, ' more'] : 'Show fewer',
      ),
    ],
  );
}

/**
 * Says which clusters a list or a count lacks, or has only as they were.
 * @param {ClusterHealth[]} clusters
 * @param {Unanswered[]} [unanswered] None for counts from the directory, for which no cluster is asked.
 */
export function gaps(clusters, unanswered = []) {
  const absent = new Set(unanswered.map(({ cluster }) => cluster));
  const reasons = [...Map.groupBy(unanswered, ({ reason }) => reason)];
  const line = (/** @type {[string, Unanswered[]]} */ [reason, all]) =>
    h(
      'li',
      null,
      clusterLinks(
        reason,
        all.map(({ cluster }) => cluster),
      ),
      ': ',
      reason,
    );
  const others = reasons.slice(NAMED).flatMap(([, all]) => all);
  const behind = Map.groupBy(
    clusters.filter(({ name, state }) => state !== 'LIVE' && !absent.has(name)),
    ({ state }) => state,
  );
  const states = /** @type {ClusterState[]} */ (Object.keys(CLUSTER_STATES)).filter((state) => behind.has(state));
  const stateLine = (/** @type {ClusterState} */ state) =>
    h(
      'li',
      { key: state },
      `${CLUSTER_STATES[state].text}: `,
      clusterLinks(
        state,
        (behind.get(state) ?? []).map(({ name }) => name),
      ),
    );
  if (!absent.size && !states.length) return null;
  return notice(
    'warn',
    absent.size > 0 && [
      h('p', null, `${count(absent.size, 'cluster')} did not answer, so this list may lack some.`),
      h('ul', null, reasons.slice(0, NAMED).map(line), others.length > 0 && line(['for other reasons', others])),
    ],
    states.length > 0 && [
      h('p', null, 'What is known of these clusters may be out of date or missing.'),
      h('ul', null, states.map(stateLine)),
    ],
  );
}

/**
 * The page that the address asks for, of a list that came whole. Its cursor is an offset.
 * @template T
 * @param {T[]} all
 * @returns {Paged<T>}
 */
export function pageOf(all) {
  const asked = Number(shown().params.after);
  const start = Number.isInteger(asked) && asked > 0 && asked < all.length ? asked : 0;
  const end = start + PAGE_SIZE;
  return {
    items: all.slice(start, end),
    total: all.length,
    next: end < all.length ? String(end) : null,
    complete: true,
  };
}
