// Namespaces, verdicts and effects, each searched and paged by the server.

import { EFFECT, PAGED, PAGE_SIZE, VERDICT, ask } from './api.js';
import { h } from './dom.js';
import { chips, choice, filter, pager } from './filters.js';
import { badge, card, count, countLink, heading, nothing, table } from './parts.js';
import { STATES, effectList, footingRows, verdictCounts, verdictList } from './reasons.js';
import { to, toNamespace } from './routes.js';

const NAMESPACES = `query($search: String, $attention: Boolean!, $after: String) {
  page: namespaces(search: $search, attention: $attention, first: ${PAGE_SIZE}, after: $after) {
    ${PAGED} items { name attention effects }
  }
}`;

const VERDICTS = `query(
  $namespace: String, $attention: Boolean!, $planner: String, $reason: String, $about: VerdictAbout, $selected: Boolean!,
  $after: String
) {
  kinds { schema message needsAttention }
  page: verdicts(
    namespace: $namespace, attention: $attention, planner: $planner, reason: $reason, about: $about, selected: $selected,
    first: ${PAGE_SIZE}, after: $after
  ) {
    ${PAGED} items ${VERDICT}
  }
  summary(namespace: $namespace) { verdicts { planner reason needsAttention count } }
}`;

const EFFECTS = `query($namespace: String, $state: EffectState, $planner: String, $after: String) {
  page: effects(namespace: $namespace, state: $state, planner: $planner, first: ${PAGE_SIZE}, after: $after) {
    ${PAGED} items { ${EFFECT} }
  }
}`;

const attentionChoice = () =>
  choice('attention', [
    ['', 'All'],
    ['1', 'Need attention'],
  ]);

/**
 * @template T
 * @param {Paged<T> | null | undefined} page
 * @param {(items: T[]) => Child} draw
 */
export function listing(page, draw) {
  return (
    page &&
    h('section.card', null, page.items.length ? draw(page.items) : nothing(page, 'Nothing matches.'), pager(page))
  );
}

/** @type {View} */
export async function namespaces({ params: { search, attention, after } }, signal) {
  /** @type {Answer<{page: Paged<{name: string, attention: number, effects: number}>}>} */
  const {
    data: { page },
    errors,
  } = await ask(NAMESPACES, { search, attention: Boolean(attention), after }, signal);
  const draw = () => [
    heading({ title: 'Namespaces', about: page && count(page.total, 'namespace') }),
    h('div.tools', null, filter('search', 'Search by name', true), attentionChoice()),
    listing(page, (items) =>
      table(
        ['Name', 'Attention', '#Effects'],
        items.map(({ name, attention, effects }) => ({
          key: name,
          cells: [
            h('a.ref', { href: toNamespace(name) }, name),
            attention
              ? countLink(
                  attention,
                  to(['verdicts'], { namespace: name, attention: '1' }),
                  badge('bad', count(attention, 'needs attention', 'need attention')),
                )
              : h('span.muted', null, 'None'),
            countLink(effects, to(['effects'], { namespace: name })),
          ],
        })),
      ),
    ),
  ];
  return { title: 'Namespaces', errors, draw };
}

/** @type {View} */
export async function verdicts({ params: { namespace, attention, planner, reason, about, selected, after } }, signal) {
  const flags = { attention: Boolean(attention), selected: Boolean(selected) };
  /** @type {Answer<{page: Paged<Verdict>, summary: Summary, kinds: Kind[]}>} */
  const {
    data: { page, summary, kinds },
    errors,
  } = await ask(VERDICTS, { namespace, planner, reason, about, after, ...flags }, signal);
  const narrowed = {
    reason: reason && `reason: ${reason}`,
    planner: planner && `planner: ${planner}`,
    about: about && `on: ${about.toLowerCase()}s`,
    selected: selected && 'selected subjects',
  };
  // The overview counts the worker's own troubles among all that needs attention.
  const isAllAttention = attention && !namespace && !after && !Object.values(narrowed).some(Boolean);
  const footing = (/** @type {Status} */ status) => {
    const rows = isAllAttention ? footingRows(kinds, status) : [];
    return rows.length > 0 && card('The worker', null, h('ul.rows', null, rows));
  };
  const draw = (/** @type {Session} */ { status }) => [
    heading({
      title: 'Verdicts',
      trail: [['Overview', to([])]],
      about: 'Why each subject and target got what it got.',
    }),
    h('div.tools', null, filter('namespace', 'Namespace'), attentionChoice(), chips(narrowed)),
    h(
      'div.columns',
      null,
      h(
        'div.stack',
        null,
        footing(status),
        listing(page, (items) => verdictList(items, namespace)),
      ),
      h(
        'div.stack',
        null,
        summary?.verdicts.length ? card('By reason', null, verdictCounts(summary.verdicts, namespace)) : null,
      ),
    ),
  ];
  return { title: 'Verdicts', errors, draw };
}

/** @type {View} */
export async function effects({ params: { namespace, state, planner, after } }, signal) {
  /** @type {Answer<{page: Paged<Effect>}>} */
  const {
    data: { page },
    errors,
  } = await ask(EFFECTS, { namespace, state, planner, after }, signal);
  /** @type {[string, string][]} */
  const states = Object.entries(STATES).map(([value, { text }]) => [value, text]);
  const meaning = Object.entries(STATES).find(([value]) => value === state)?.[1].meaning;
  const draw = () => [
    heading({
      title: 'Effects',
      trail: [['Overview', to([])]],
      about: `${meaning ?? 'What chandler does about each target'}.`,
    }),
    h(
      'div.tools',
      null,
      filter('namespace', 'Namespace'),
      choice('state', [['', 'All'], ...states]),
      chips({ planner: planner && `planner: ${planner}` }),
    ),
    listing(page, (items) => effectList(items, namespace)),
  ];
  return { title: 'Effects', errors, draw };
}
