// One namespace: what chandler puts in it, and why or why not.

import { EFFECT, PAGED, PAGE_SIZE, VERDICT, ask } from './api.js';
import { h } from './dom.js';
import { ago, badge, card, heading, labels, nothing, notice, seeAll } from './parts.js';
import { byUrgency, effectList, kindCounts, verdictList } from './reasons.js';
import { CLUSTER, to } from './routes.js';

const QUERY = `query($name: String!) {
  itself: genericGet(schema: "namespaces/v1", name: $name) {
    metadata { creationTimestamp deletionTimestamp labels }
    lastChange { username impersonatedUser verb time }
  }
  summary(namespace: $name) { complete kinds { schema kind count ready notReady } }
  effects(namespace: $name, first: ${PAGE_SIZE}) { ${PAGED} items { ${EFFECT} } }
  urgent: verdicts(namespace: $name, attention: true, first: ${PAGE_SIZE}) { ${PAGED} items ${VERDICT} }
  verdicts(namespace: $name, first: ${PAGE_SIZE}) { ${PAGED} items ${VERDICT} }
}`;

/** @param {Actor} actor */
export function lastChange({ username, impersonatedUser, verb, time }) {
  return h(
    'span',
    null,
    `Last change: ${verb} by `,
    h('code', null, username),
    impersonatedUser && [' as ', h('code', null, impersonatedUser)],
    ', ',
    ago(time),
  );
}

/** @type {View} */
export async function namespace({ path: [, name] }, signal) {
  /**
   * @type {Answer<{
   *   itself: Resource, summary: Summary, effects: Paged<Effect>, urgent: Paged<Verdict>, verdicts: Paged<Verdict>
   * }>}
   */
  const answer = await ask(QUERY, { name }, signal);
  const { itself, summary, effects, urgent, verdicts } = answer.data;
  // A tenant may see what is in a namespace without being allowed to read the Namespace.
  const errors = answer.errors.filter((fault) => fault.path?.[0] !== 'itself');
  const isMissing = itself === null && !answer.errors.length;
  const shown = new Set(
    effects?.items.flatMap((effect) => [effect.verdict, ...effect.claims]).map((each) => JSON.stringify(each)),
  );
  const others = byUrgency(
    verdicts?.items.filter((each) => !each.needsAttention && !shown.has(JSON.stringify(each))) ?? [],
  );
  const isOwn = (/** @type {Verdict} */ { about }) => about.schema === 'namespaces/v1';
  const [whyNot, rest] = [others.filter(isOwn), others.filter((each) => !isOwn(each))];
  const created = ago(itself?.metadata.creationTimestamp ?? null);

  const draw = () => [
    heading({
      title: [name, itself?.metadata.deletionTimestamp && badge('warn', 'Terminating')],
      trail: [['Namespaces', to(['namespaces'])]],
      about: [created && h('span', null, 'Created ', created), itself?.lastChange && lastChange(itself.lastChange)],
      actions: [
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
        urgent &&
          urgent.total > 0 &&
          card(
            'Needs attention',
            seeAll(urgent, 'verdicts', { namespace: name, attention: '1' }),
            verdictList(urgent.items, name),
          ),
        effects &&
          card(
            'Effects, and why',
            seeAll(effects, 'effects', { namespace: name }),
            effects.total
              ? effectList(effects.items, name)
              : nothing(effects, 'chandler puts nothing in this namespace.'),
          ),
        whyNot.length > 0 && card(effects?.total ? 'Why not more' : 'Why not', null, verdictList(whyNot, name)),
        verdicts &&
          (rest.length > 0 || verdicts.next) &&
          card('Other verdicts', seeAll(verdicts, 'verdicts', { namespace: name }), verdictList(rest, name)),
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
      ),
    ),
  ];
  return { title: name, errors, draw };
}
