// The rules and the built-in planners, each with its state. What is counted is what the viewer may see.

import { ask } from './api.js';
import { h } from './dom.js';
import { badge, countLink, heading, table } from './parts.js';
import { to, toRule } from './routes.js';

export const RULE = `name source valid paused revision subjectSchemas
  counts { subjects staged targets attention } effects { state count }
  rollout { state wave waves completedRevision soakSecondsLeft approveCommand }`;
export const SOURCES = { BUILT_IN: 'Built in', FILE: 'Config file', OBJECT: 'Rule object' };

/** @param {Rule} rule */
export function ruleBadge({ valid, paused, subjectSchemas, rollout, counts, effects }) {
  const has = (/** @type {EffectState} */ state) => effects.some((each) => each.state === state);
  if (!valid) return badge('bad', 'Invalid');
  if (!subjectSchemas.length) return badge('plain', 'Off');
  if (paused) return badge('warn', 'Paused');
  if (rollout?.state === 'FAILED') return badge('bad', 'Rollout failed');
  if (counts.attention) return badge('bad', 'Needs attention');
  if (rollout?.state === 'AWAITING_APPROVAL') return badge('warn', 'Awaits approval');
  if (rollout?.state === 'AWAITING_CLUSTERS') return badge('info', 'Awaits other clusters');
  if (rollout && rollout.state !== 'COMPLETE') return badge('info', 'Rolling out');
  if (has('PENDING') || has('FAILED')) return badge('warn', 'Pending');
  if (has('PLANNED')) return badge('info', 'Planned');
  if (has('LEFT_ALONE')) return badge('plain', has('APPLIED') ? 'Applied, some left alone' : 'Left alone');
  return has('APPLIED') ? badge('good', 'Applied') : badge('plain', 'No targets');
}

/**
 * The address of each list that a rule's counts open.
 * @param {string} planner
 */
export function listsOf(planner) {
  return {
    subjects: to(['verdicts'], { planner, selected: '1' }),
    targets: to(['effects'], { planner }),
    attention: to(['verdicts'], { planner, attention: '1' }),
    staged: to(['verdicts'], { planner, reason: 'Staged' }),
  };
}

/** @param {Rule} rule */
function row(rule) {
  const { name, source, counts, rollout } = rule;
  const lists = listsOf(name);
  const cells = [
    h('a.ref', { href: toRule(name) }, name),
    ruleBadge(rule),
    h('span.muted', null, SOURCES[source]),
    rollout && rollout.state !== 'COMPLETE' && `${rollout.wave} of ${rollout.waves.length}`,
    countLink(counts.subjects, lists.subjects),
    countLink(counts.targets, lists.targets),
    countLink(counts.attention, lists.attention),
  ];
  return { key: name, cells };
}

/** @type {View} */
export async function rules(_, signal) {
  /** @type {Answer<{rules: Rule[]}>} */
  const { data, errors } = await ask(`{ rules { ${RULE} } }`, {}, signal);
  const all = data.rules?.toSorted(
    (one, other) => Number(one.source === 'BUILT_IN') - Number(other.source === 'BUILT_IN'),
  );
  const columns = ['Name', 'State', 'Source', 'Wave', '#Subjects', '#Targets', '#Attention'];
  const draw = () => [
    heading({ title: 'Rules', about: 'States and counts are of the subjects and targets that you may see.' }),
    all && h('section.card', null, table(columns, all.map(row))),
  ];
  return { title: 'Rules', errors, draw };
}
