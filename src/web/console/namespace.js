// One namespace: what chandler puts in it, and why or why not.

import { ACTOR, EFFECT, PAGED, PAGE_SIZE, VERDICT, ask } from './api.js';
import { createLink } from './create.js';
import { h } from './dom.js';
import { seeAll } from './filters.js';
import { ago, badge, card, count, countLink, heading, isHidden, labels, nothing, notice } from './parts.js';
import { effectList, kindCounts, sentence, toneOf, verdictList } from './reasons.js';
import { CLUSTER, to, toRule } from './routes.js';
import { RECENT, TIMELINE, lastChange, timelineCard } from './timeline.js';

const NAMESPACES = 'namespaces/v1';
const QUERY = `query($name: String!) {
  itself: genericGet(schema: "${NAMESPACES}", name: $name) {
    metadata { creationTimestamp deletionTimestamp labels }
    lastChange ${ACTOR}
    verdicts ${VERDICT}
  }
  summary(namespace: $name) {
    complete kinds { schema kind count ready notReady } verdicts { planner reason needsAttention count }
  }
  effects(namespace: $name, first: ${PAGE_SIZE}) { ${PAGED} items { ${EFFECT} } }
  urgent: verdicts(namespace: $name, attention: true, first: ${PAGE_SIZE}) { ${PAGED} items ${VERDICT} }
  findings: verdicts(namespace: $name, planner: "catalog", first: ${PAGE_SIZE}) { ${PAGED} items ${VERDICT} }
  timeline(namespace: $name, first: ${RECENT}) ${TIMELINE}
  rules { name valid subjectSchemas }
}`;

/**
 * Why a rule does what it does here, or nothing.
 * @param {Rule} rule
 * @param {{name: string, own: Verdict[] | null, counts: VerdictCount[]}} here `own` is null if the Namespace is hidden.
 */
function standing({ name: planner, valid, subjectSchemas }, { name: namespace, own, counts }) {
  const verdict = own?.find((each) => each.planner === planner);
  const others = counts.filter(
    (each) => each.planner === planner && !(each.count === 1 && each.reason === verdict?.reason),
  );
  const links = others.map((each) =>
    countLink(
      each.count,
      to(['verdicts'], { namespace, planner, reason: each.reason }),
      badge(toneOf(each), [each.count, ' ', each.reason]),
    ),
  );
  const kinds = subjectSchemas.filter((schema) => schema !== NAMESPACES).map((schema) => schema.split('/')[0]);
  const notes = [
    !valid && 'It cannot be used, so it plans nothing. What it had is left as it is.',
    valid && !subjectSchemas.length && 'It is turned off.',
    !own && subjectSchemas.includes(NAMESPACES) && 'Its verdict on this Namespace is hidden from you.',
    !verdict &&
      !links.length &&
      kinds.length > 0 &&
      `It is for ${kinds.length > 3 ? `${kinds.length} kinds` : kinds.join(', ')}. None here that you may see asks for it.`,
  ].filter(Boolean);
  if (!verdict && !links.length && !notes.length) notes.push('It has nothing to do here.');
  return h(
    'li',
    { key: planner, 'data-row': true },
    h(
      'div.line',
      null,
      h('a.ref', { href: toRule(planner) }, planner),
      verdict && badge(toneOf(verdict), verdict.reason),
      links,
    ),
    verdict && sentence(verdict),
    notes.map((note) => h('p', null, note)),
  );
}

/** @type {View} */
export async function namespace({ path: [, name] }, signal) {
  /**
   * @type {Answer<{
   *   itself: Resource, summary: Summary, effects: Paged<Effect>, urgent: Paged<Verdict>, findings: Paged<Verdict>,
   *   timeline: Timeline, rules: Rule[]
   * }>}
   */
  const answer = await ask(QUERY, { name }, signal);
  const { itself, summary, effects, urgent, findings, timeline, rules } = answer.data;
  // A tenant may see what is in a namespace without being allowed to read the Namespace.
  const errors = answer.errors.filter((fault) => !isHidden([fault], 'itself'));
  const isItselfHidden = isHidden(answer.errors, 'itself');
  const isMissing = itself === null && !answer.errors.length;
  const created = ago(itself?.metadata.creationTimestamp ?? null);
  const isItselfUnknown = isItselfHidden || (itself === null && !isMissing);
  const here = { name, own: isItselfUnknown ? null : (itself?.verdicts ?? []), counts: summary?.verdicts ?? [] };
  const verdictCount = here.counts.reduce((total, each) => total + each.count, 0);
  /** @type {(title: string, page: Paged<Verdict> | null | undefined, params: Record<string, string>) => Child} */
  const verdictCard = (title, page, params) =>
    page?.total
      ? card(title, seeAll(page, 'verdicts', { namespace: name, ...params }), verdictList(page.items, name))
      : null;

  const draw = () => [
    heading({
      title: [name, itself?.metadata.deletionTimestamp && badge('warn', 'Terminating')],
      trail: [['Namespaces', to(['namespaces'])]],
      about: [
        created && h('span', null, 'Created ', created),
        itself && lastChange(itself.lastChange),
        isItselfHidden && h('span', null, 'The Namespace itself, and who last changed it, are hidden from you'),
      ],
      actions: [
        createLink({ namespace: name }),
        h('a.button', { key: 'mesh', href: to(['mesh'], { namespace: name }) }, 'Event mesh'),
        itself && h('a.button', { key: 'yaml', href: to(['objects', 'namespaces', 'v1', CLUSTER, name]) }, 'YAML'),
      ],
    }),
    isMissing && notice('info', 'There is no namespace of this name.'),
    h(
      'div.columns',
      null,
      h(
        'div.stack',
        null,
        verdictCard('Needs attention', urgent, { attention: '1' }),
        effects &&
          card(
            'Effects, and why',
            seeAll(effects, 'effects', { namespace: name }),
            effects.total
              ? effectList(effects.items, name)
              : nothing(effects, 'chandler puts nothing here that you may see.'),
          ),
        verdictCard('Findings in the event mesh', findings, { planner: 'catalog' }),
        rules &&
          !isMissing &&
          card(
            'Why each rule applies here, or does not',
            countLink(verdictCount, to(['verdicts'], { namespace: name }), count(verdictCount, 'verdict')),
            h(
              'ul.rows',
              null,
              rules.map((rule) => standing(rule, here)),
            ),
          ),
      ),
      h(
        'div.stack',
        null,
        summary &&
          card(
            'Objects',
            null,
            summary.kinds.length
              ? kindCounts(summary.kinds, name)
              : nothing(summary, 'There are none that you may see.'),
          ),
        itself && labels(itself.metadata.labels) && card('Labels', null, labels(itself.metadata.labels)),
        timelineCard(timeline, { namespace: name }),
      ),
    ),
  ];
  return { title: name, errors, draw };
}
