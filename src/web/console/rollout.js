// A rule's rollout, drawn as its waves, with what holds it.

import { h } from './dom.js';
import { HUB } from './hub.js';
import { card, command, count, countLink, icon, notice } from './parts.js';
import { verdictList } from './reasons.js';
import { to } from './routes.js';
import { listsOf } from './rules.js';

/** @type {Record<Rollout['state'], [import('./parts.js').Tone, string]>} What is said of the latest wave that has begun. */
const LATEST = {
  STARTING: ['info', 'Starting'],
  WRITING: ['info', 'Being written'],
  SOAKING: ['info', 'Soaking'],
  AWAITING_APPROVAL: ['good', 'Done'],
  AWAITING_CLUSTERS: ['info', 'Awaits other clusters'],
  PAUSED: ['warn', 'Paused'],
  FAILED: ['bad', 'Failed'],
  COMPLETE: ['good', 'Done'],
};

/** @param {Rollout} rollout */
function waves({ state, wave: begun, waves }) {
  /** @type {(number: number) => [import('./parts.js').Tone, string]} */
  const stateOf = (number) => {
    if (number === Math.max(begun, 1)) return LATEST[state];
    if (number < begun) return ['good', 'Done'];
    return number === begun + 1 && state === 'AWAITING_APPROVAL' ? ['warn', 'Awaits approval'] : ['plain', 'Waiting'];
  };
  const wave = (/** @type {string} */ label, /** @type {number} */ index) => {
    const [tone, text] = stateOf(index + 1);
    return h('li', { class: tone }, h('code', null, label), h('small', null, icon(tone), text));
  };
  return h('ol.waves', { 'aria-label': 'Waves' }, waves.map(wave));
}

/**
 * @param {string} name
 * @param {Rollout} rollout
 * @param {boolean} showsFailure
 */
function hold(name, { state, soakSecondsLeft }, showsFailure) {
  switch (state) {
    case 'STARTING':
      return notice('info', 'The first wave begins once every subject is listed and planned.');
    case 'WRITING':
      return notice('info', 'The next wave waits for this one’s targets to be written.');
    case 'SOAKING':
      return notice(
        'info',
        soakSecondsLeft
          ? `The next wave waits for the soak, of which about ${count(Math.ceil(soakSecondsLeft / 60), 'minute')} is left.`
          : 'The next wave waits for this one’s targets to be ready and healthy.',
      );
    case 'AWAITING_APPROVAL':
      return notice('warn', 'The next wave waits for the revision to be approved.');
    case 'AWAITING_CLUSTERS':
      return notice(
        'info',
        'The next wave waits for other clusters to finish the waves before it. ',
        HUB && h('a', { href: HUB.pathname + to(['rollouts', name]) }, 'See the fleet’s rollout'),
      );
    case 'PAUSED':
      return notice('warn', 'The rule is paused, so its rollout waits.');
    case 'FAILED':
      return notice(
        'bad',
        'A wave has failed, and no other begins. Restore the last completed revision, or put the cause right.',
        !showsFailure && ' The subject that failed is hidden from you.',
      );
    case 'COMPLETE':
      return notice('good', 'Every subject has this revision.');
  }
}

/** @param {Rule} rule */
export function rolloutCard({ name, revision, rollout, counts, failures }) {
  if (!rollout) return null;
  const { state, completedRevision, approveCommand } = rollout;
  const failed = failures?.filter(({ reason }) => reason === 'RolloutFailed') ?? [];
  const former = completedRevision ? ['are planned by ', h('code', null, completedRevision)] : 'keep what they have';
  return card(
    'Rollout',
    h('code', null, revision),
    h(
      'div.body.prose',
      null,
      waves(rollout),
      hold(name, rollout, failed.length > 0),
      counts.staged > 0 &&
        h(
          'p',
          null,
          'Later waves have ',
          countLink(counts.staged, listsOf(name).staged, count(counts.staged, 'subject')),
          ', which ',
          former,
          '.',
        ),
      approveCommand &&
        state !== 'FAILED' && [
          h(
            'p',
            null,
            'To approve it, add the revision to ',
            h('code', null, 'cluster.approvedRollouts'),
            ' in your config. Or run this, whose list then takes the place of your own.',
          ),
          command(approveCommand),
        ],
    ),
    failed.length > 0 && verdictList(failed),
  );
}
