// What has happened lately, and who caused it. What is not shown is said to be unknown, or to be hidden.

import { ACTOR, PAGED, PAGE_SIZE, REF, ask } from './api.js';
import { h } from './dom.js';
import { chips, filter, pager, seeAll } from './filters.js';
import { ago, badge, card, empty, heading, refLink } from './parts.js';
import { to, toRule } from './routes.js';

/** How many entries the page of a namespace, an object or a rule has. */
export const RECENT = 8;
export const TIMELINE = `{
  ${PAGED} completeSince
  items {
    time type rule action part reason message changedRules subject ${REF} target ${REF}
    cause { type object ${REF} deleted } actor ${ACTOR}
  }
}`;
const QUERY = `query($namespace: String, $schema: String, $name: String, $rule: String, $after: String) {
  timeline(namespace: $namespace, schema: $schema, name: $name, rule: $rule, first: ${PAGE_SIZE}, after: $after) ${TIMELINE}
}`;

/** @type {Record<TimelineEntry['type'], [import('./parts.js').Tone, string]>} */
const TYPES = {
  EFFECT_PLANNED: ['info', 'Planned'],
  EFFECT_WITHDRAWN: ['plain', 'Withdrawn'],
  EFFECT_APPLIED: ['good', 'Applied'],
  EFFECT_RELEASED: ['plain', 'Released'],
  EFFECT_FAILED: ['bad', 'Failed'],
  VERDICT_RAISED: ['bad', 'Raised'],
  VERDICT_CLEARED: ['good', 'Cleared'],
  CONFIG_LOADED: ['info', 'Config loaded'],
  CONFIG_REFUSED: ['bad', 'Config refused'],
};
const CAUSES = {
  CHANGE: 'The change that caused it is hidden from you.',
  CONFIG: 'After a change of the config.',
  SEVERAL: 'After several changes at once.',
  OTHER: 'After a listing, a timer or a start.',
};

/** @param {Actor} actor */
function who({ username, impersonatedUser }) {
  return [h('code', null, username), impersonatedUser && [' as ', h('code', null, impersonatedUser)]];
}

/** @param {Actor | null} actor */
export function lastChange(actor) {
  if (!actor) return h('span', null, 'Who last changed it is unknown: no audit event has said');
  return h('span', null, `Last change: ${actor.verb} by `, who(actor), ', ', ago(actor.time));
}

/**
 * @param {TimelineEntry} entry
 * @param {string | null} [home]
 */
function cause({ cause: { type, object, deleted }, actor }, home) {
  if (!object) return CAUSES[type];
  const by = actor ? [' by ', who(actor), '.'] : '. By whom is unknown.';
  return ['After ', refLink(object, home), deleted ? ' was deleted' : ' was changed', by];
}

/**
 * @param {TimelineEntry} entry
 * @param {string | null} [home]
 */
function row(entry, home) {
  const { time, type, rule, action, part, reason, message, changedRules, target, subject } = entry;
  const [tone, text] = TYPES[type];
  const about = target ?? subject;
  const detail = type.startsWith('VERDICT') ? reason : action;
  const ruleLink = (/** @type {string} */ name) => h('a', { href: toRule(name) }, name);
  const isHiddenReload = type === 'CONFIG_LOADED' ? !changedRules : type === 'CONFIG_REFUSED' && !message;
  return h(
    'li',
    { key: time, 'data-row': true },
    h(
      'div.line',
      null,
      about && refLink(about, home),
      part && badge('plain', part),
      badge(tone, detail ? `${text}: ${detail}` : text),
      changedRules?.map(ruleLink),
      h('span.aside', null, rule && [ruleLink(rule), ' · '], ago(time)),
    ),
    message && reason !== 'Selected' && h('p', null, message),
    about && h('p', null, cause(entry, home)),
    isHiddenReload && h('p', null, 'The details are hidden from you.'),
  );
}

/**
 * @param {Timeline} timeline
 * @param {string | null} [home]
 */
function entries({ items, completeSince }, home) {
  const since = completeSince
    ? ['The timeline is kept in memory, and reaches back to ', ago(completeSince), '.']
    : 'This worker is not the writer, so it records only changes of the config.';
  return [
    items.length
      ? h(
          'ul.rows',
          null,
          items.map((entry) => row(entry, home)),
        )
      : empty('Nothing that you may see has happened lately.'),
    h('footer.muted', null, since),
  ];
}

/**
 * @param {Timeline | null | undefined} timeline
 * @param {Record<string, string | null>} params Those that it was asked with.
 */
export function timelineCard(timeline, params) {
  return timeline && card('Timeline', seeAll(timeline, 'timeline', params), entries(timeline, params.namespace));
}

/** @type {View} */
export async function timeline({ params }, signal) {
  const { namespace, schema, name, rule, after } = params;
  const named = schema && name ? { schema, name } : {};
  /** @type {Answer<{timeline: Timeline}>} */
  const { data, errors } = await ask(QUERY, { namespace, rule, after, ...named }, signal);
  const draw = () => [
    heading({ title: 'Timeline', trail: [['Overview', to([])]], about: 'What has happened lately, the newest first.' }),
    h(
      'div.tools',
      null,
      filter('namespace', 'Namespace'),
      chips({ rule: rule && `rule: ${rule}`, name: named.name && `${schema}: ${name}` }),
    ),
    data.timeline && h('section.card', null, entries(data.timeline, namespace), pager(data.timeline)),
  ];
  return { title: 'Timeline', errors, draw };
}
