// One rule: its rollout, its subjects and targets by verdict, its definition, and what it has done lately.

import { VERDICT, ask } from './api.js';
import { yamlBlock } from './code.js';
import { h } from './dom.js';
import { card, copyButton, count, countLink, empty, heading, isHidden, notice, table } from './parts.js';
import { STATES, byUrgency, toneOf, verdictList } from './reasons.js';
import { rolloutCard } from './rollout.js';
import { CLUSTER, to } from './routes.js';
import { RULE, SOURCES, listsOf, ruleBadge } from './rules.js';
import { RECENT, TIMELINE, timelineCard } from './timeline.js';

const QUERY = `query($name: String!) {
  rules(name: $name) { ${RULE} definition error verdicts { about reason needsAttention count } failures ${VERDICT} }
  timeline(rule: $name, first: ${RECENT}) ${TIMELINE}
}`;
const HIDDEN = 'hidden from you: it takes the permission to get rules.chandler.dev.';

/**
 * @param {string} text
 * @param {string} tone
 * @param {number} number
 * @param {string} href
 */
function countRow(text, tone, number, href) {
  return { key: text, cells: [h('a.marked', { href }, h('span.dot', { class: tone }), text), countLink(number, href)] };
}

/**
 * @param {Rule} rule
 * @param {'SUBJECT' | 'TARGET'} about
 */
function verdictTable({ name: planner, verdicts }, about) {
  const rows = byUrgency(verdicts?.filter((each) => each.about === about) ?? []).map((each) =>
    countRow(each.reason, toneOf(each), each.count, to(['verdicts'], { planner, reason: each.reason, about })),
  );
  return rows.length > 0 && table(['Verdict', '#Count'], rows);
}

/** @param {Rule} rule */
function counts(rule) {
  const { name: planner, counts, effects } = rule;
  const lists = listsOf(planner);
  const states = effects.map(({ state, count }) =>
    countRow(STATES[state].text, STATES[state].tone, count, to(['effects'], { planner, state })),
  );
  return [
    card(
      'Subjects',
      countLink(counts.subjects, lists.subjects, [counts.subjects, ' selected']),
      verdictTable(rule, 'SUBJECT') || empty('There are none that you may see.'),
    ),
    card(
      'Targets',
      countLink(counts.targets, lists.targets, count(counts.targets, 'target')),
      states.length ? table(['State', '#Count'], states) : empty('There are none that you may see.'),
      verdictTable(rule, 'TARGET'),
    ),
  ];
}

/** @type {View} */
export async function rule({ path: [, name] }, signal) {
  /** @type {Answer<{rules: Rule[], timeline: Timeline}>} */
  const answer = await ask(QUERY, { name }, signal);
  const { rules, timeline } = answer.data;
  const rule = rules?.[0];
  const isDefinitionHidden = isHidden(answer.errors, 'definition');
  const errors = answer.errors.filter((fault) => !isHidden([fault], 'definition') && !isHidden([fault], 'error'));
  const objectAddress = to(['objects', 'rules.chandler.dev', 'v1alpha1', CLUSTER, name]);

  /** @param {Session} session */
  function draw({ status }) {
    const isObjectUnused = status.invalidRules.includes(name) && rule?.source !== 'OBJECT';
    const head = heading({
      title: [name, rule && ruleBadge(rule)],
      trail: [['Rules', to(['rules'])]],
      about: rule && [h('span', null, SOURCES[rule.source]), h('code', null, rule.revision)],
      actions: (rule?.source === 'OBJECT' || isObjectUnused) && h('a.button', { href: objectAddress }, 'YAML'),
    });
    const unused = isObjectUnused && notice('bad', 'A Rule object of this name is not used. Its status says why.');
    if (!rule)
      return [
        head,
        unused || (rules && notice('info', 'There is no rule of this name.')),
        timelineCard(timeline, { rule: name }),
      ];
    const { valid, error, definition, failures } = rule;
    return [
      head,
      unused,
      !valid && notice('bad', 'It cannot be used, so its targets are left as they are. ', error ?? `Why is ${HIDDEN}`),
      h(
        'div.columns',
        null,
        h(
          'div.stack',
          null,
          rolloutCard(rule),
          failures?.length
            ? card(
                'Needs attention',
                countLink(rule.counts.attention, listsOf(name).attention, ['All ', rule.counts.attention]),
                verdictList(failures),
              )
            : null,
          card(
            'Definition',
            definition && copyButton(definition, 'the definition'),
            definition &&
              (definition.trim() === '{}' ? empty('The config leaves it at its defaults.') : yamlBlock(definition)),
            isDefinitionHidden && empty(`It is ${HIDDEN}`),
          ),
          timelineCard(timeline, { rule: name }),
        ),
        h('div.stack', null, counts(rule)),
      ),
    ];
  }
  return { title: name, errors, draw };
}
