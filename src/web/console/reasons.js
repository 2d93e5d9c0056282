// How verdicts and effects are shown, wherever they appear.

import { h } from './dom.js';
import { badge, command, countLink, refLink, table } from './parts.js';
import { to, toKind, toRule } from './routes.js';

/** The catalog's findings. Nobody has to act on them, but they are seldom meant. */
const FINDINGS = [
  'Unconsumed',
  'Unproduced',
  'MatchesNothing',
  'SubscriberMissing',
  'SubscriberUnlabelled',
  'ComponentElsewhere',
];

/** @type {Record<EffectState, {text: string, tone: import('./parts.js').Tone, meaning: string}>} */
export const STATES = {
  FAILED: { text: 'Failed', tone: 'bad', meaning: 'The write did not succeed' },
  PENDING: { text: 'Pending', tone: 'warn', meaning: 'A write is on its way' },
  PLANNED: { text: 'Planned', tone: 'info', meaning: 'Claimed, with no write access' },
  APPLIED: { text: 'Applied', tone: 'good', meaning: 'The cluster has it as claimed' },
  LEFT_ALONE: { text: 'Left alone', tone: 'plain', meaning: 'Not chandler’s to change' },
};

/** @param {{reason: string, needsAttention: boolean}} verdict */
export function toneOf({ reason, needsAttention }) {
  if (needsAttention) return 'bad';
  return FINDINGS.includes(reason) ? 'warn' : 'plain';
}

/**
 * The most pressing first.
 * @template {{reason: string, needsAttention: boolean}} T
 * @param {T[]} verdicts
 */
export function byUrgency(verdicts) {
  const rank = (/** @type {T} */ verdict) => ['bad', 'warn', 'plain'].indexOf(toneOf(verdict));
  return verdicts.toSorted((one, other) => rank(one) - rank(other));
}

/** A kind, a name, perhaps a namespace, and labels. Some kinds allow names with spaces, which could spell a flag. */
const LABEL_ADVICE =
  /^(.* This would:) (kubectl label --overwrite \w[\w.-]* \w[\w.:-]*(?: -n \w[\w-]*)?(?: \w[\w./-]*(?:=[\w.-]*|-))+)$/;

/**
 * Other messages may quote what a tenant wrote, which must never be offered as a command.
 * @param {Verdict} verdict
 */
export function sentence({ reason, message }) {
  const advice = reason === 'NotSelected' && LABEL_ADVICE.exec(message);
  return advice ? [h('p', null, advice[1]), command(advice[2])] : h('p', null, message);
}

/**
 * The catalog has findings, and is no rule.
 * @param {string} planner
 */
function plannerLink(planner) {
  return planner === 'catalog' ? h('span.aside', null, planner) : h('a.aside', { href: toRule(planner) }, planner);
}

/**
 * @param {Verdict[]} verdicts
 * @param {string | null} [home]
 */
export function verdictList(verdicts, home) {
  return h(
    'ul.rows',
    null,
    verdicts.map((verdict) => {
      const { about, planner, reason } = verdict;
      return h(
        'li',
        { key: JSON.stringify([about, planner]), 'data-row': true },
        h('div.line', null, refLink(about, home), badge(toneOf(verdict), reason), plannerLink(planner)),
        sentence(verdict),
      );
    }),
  );
}

/** @param {Effect} effect */
export function stateBadge({ state, action }) {
  const { tone, text } = STATES[state];
  return badge(tone, action ? `${text}: ${action}` : text);
}

/**
 * @param {Effect} effect
 * @param {string | null} [home]
 */
export function explanation({ planner, verdict, claims, hasHiddenClaims }, home) {
  const claim = (/** @type {Verdict} */ each) =>
    h(
      'p',
      null,
      refLink(each.about, home),
      ' claims it through ',
      h('a', { href: toRule(each.planner) }, each.planner),
      '. ',
      each.needsAttention && [badge('bad', each.reason), ' '],
      each.message,
    );
  const rule = planner && !claims.length && [', through ', h('a', { href: toRule(planner) }, planner)];
  return [
    verdict && h('p', null, badge(toneOf(verdict), verdict.reason), ' ', verdict.message),
    claims.map(claim),
    hasHiddenClaims && h('p', null, 'An object that is hidden from you claims it', rule, '.'),
  ];
}

/**
 * @param {Effect[]} effects
 * @param {string | null} [home]
 */
export function effectList(effects, home) {
  return h(
    'ul.rows',
    null,
    effects.map((effect) =>
      h(
        'li',
        { key: JSON.stringify([effect.target, effect.part]), 'data-row': true },
        h(
          'div.line',
          null,
          refLink(effect.target, home),
          effect.part && badge('plain', effect.part),
          stateBadge(effect),
        ),
        explanation(effect, home),
      ),
    ),
  );
}

/**
 * @param {VerdictCount[]} counts
 * @param {string} [namespace]
 */
export function verdictCounts(counts, namespace) {
  return table(
    ['Reason', 'From', '#Count'],
    byUrgency(counts).map((each) => {
      const { reason, planner, count } = each;
      const href = to(['verdicts'], { namespace, reason, planner });
      const link = h('a.marked', { href }, h('span.dot', { class: toneOf(each) }), reason);
      return { key: `${planner} ${reason}`, cells: [link, h('span.muted', null, planner), countLink(count, href)] };
    }),
  );
}

/**
 * @param {KindCount[]} kinds
 * @param {string} [namespace]
 */
export function kindCounts(kinds, namespace) {
  const isAmbiguous = (/** @type {string} */ name) => kinds.filter(({ kind }) => kind === name).length > 1;
  const sorted = kinds.toSorted((one, other) => other.notReady - one.notReady || one.kind.localeCompare(other.kind));
  return table(
    ['Kind', '#Ready', '#Count'],
    sorted.map(({ schema, kind, count, ready, notReady }) => ({
      key: schema,
      cells: [
        [
          h('a', { href: toKind(schema, namespace), title: schema }, kind),
          isAmbiguous(kind) && h('span.muted', null, ' ', /\.([^./]+)/.exec(schema)?.[1] ?? 'core'),
        ],
        notReady
          ? countLink(notReady, toKind(schema, namespace, 'false'), badge('warn', [notReady, ' not ready']))
          : ready > 0 && countLink(ready, toKind(schema, namespace, 'true'), ready === count ? 'all' : ready),
        countLink(count, toKind(schema, namespace)),
      ],
    })),
  );
}

/**
 * What is wrong with the worker's own footing. It needs attention as a verdict does.
 * @param {Kind[] | null | undefined} kinds
 * @param {Status} status
 */
export function footingRows(kinds, { missingPermissions, invalidRules }) {
  const row = (/** @type {Child} */ what, /** @type {string} */ reason, /** @type {string | null} */ message) =>
    h('li', { 'data-row': true }, h('div.line', null, what, badge('bad', reason)), h('p', null, message));
  return [
    ...(kinds ?? [])
      .filter((kind) => kind.needsAttention)
      .map(({ schema, message }) => row(h('a.ref', { href: toKind(schema) }, schema), 'Not listed', message)),
    ...missingPermissions.map((each) => row(h('span.ref', null, 'The worker lacks a permission'), 'Forbidden', each)),
    ...invalidRules.map((name) =>
      row(
        h('a.ref', { href: toRule(name) }, h('span.kind', null, 'Rule'), ' ', name),
        'Invalid',
        'It cannot be used, so its targets are left as they are.',
      ),
    ),
  ];
}
