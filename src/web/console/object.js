// One object as YAML, with why it exists. A target that does not exist yet is shown as it is claimed.

import { ACTOR, EFFECT, VERDICT, ask } from './api.js';
import { yamlBlock } from './code.js';
import { deleteButton, deletionCard } from './deletion.js';
import { h } from './dom.js';
import { editButton, editor } from './editor.js';
import { ago, badge, card, command, copyButton, heading, labels, notice, readiness, refLink, refOf } from './parts.js';
import { effectList, explanation, stateBadge, verdictList } from './reasons.js';
import { CLUSTER, to, toKind, toNamespace, toRule } from './routes.js';
import { RECENT, TIMELINE, lastChange, timelineCard } from './timeline.js';

const RELATIVE = '{ schema kind metadata { name namespace } }';
const QUERY = `query($schema: String!, $name: String!, $namespace: String) {
  object: genericGet(schema: $schema, name: $name, namespace: $namespace) {
    schema kind yaml kubectl metadataOnly ready
    metadata { name namespace uid creationTimestamp deletionTimestamp labels }
    lastChange ${ACTOR}
    owners(partial: true) ${RELATIVE}
    dependents(partial: true) ${RELATIVE}
    verdicts ${VERDICT}
    patches { ${EFFECT} }
  }
  why(schema: $schema, name: $name, namespace: $namespace) { ${EFFECT} desired }
  timeline(schema: $schema, name: $name, namespace: $namespace, first: ${RECENT}) ${TIMELINE}
}`;

/**
 * @param {string} title
 * @param {Resource[] | null | undefined} resources
 * @param {string | null} home
 */
function relatives(title, resources, home) {
  const row = (/** @type {Resource} */ each) => h('li', { 'data-row': true }, refLink(refOf(each), home));
  return resources?.length ? card(title, null, h('ul.rows', null, resources.map(row))) : null;
}

/**
 * @param {Resource} object
 * @param {string} yaml
 */
function reading(object, yaml) {
  return card(
    'YAML',
    [copyButton(yaml, 'the YAML'), !object.metadataOnly && editButton(refOf(object), yaml)],
    object.metadataOnly &&
      h(
        'div.body',
        null,
        notice('info', 'chandler holds only the metadata of this kind, so it cannot be edited here.'),
      ),
    yamlBlock(yaml),
    h('footer', null, command(object.kubectl)),
  );
}

/**
 * @param {Resource | null | undefined} object
 * @param {Effect | null | undefined} why
 * @param {string | null} home
 */
function origin(object, why, home) {
  if (why) {
    const title = object ? 'Why it exists' : 'Why it should exist';
    return card(title, stateBadge(why), h('div.body.prose', null, explanation(why, home)));
  }
  const text = 'That is unknown to chandler: no rule claims this object, and it did not make it.';
  return object && card('Why it exists', null, h('div.body.prose', null, h('p', null, text)));
}

/** @type {View} */
export async function object({ path: [, resource, version, place, name] }, signal) {
  const schema = `${resource}/${version}`;
  const namespace = place === CLUSTER ? null : place;
  /** @type {Answer<{object: Resource, why: Effect, timeline: Timeline}>} */
  const answer = await ask(QUERY, { schema, name, namespace }, signal);
  const { object, why, timeline } = answer.data;
  // A target's kind need not be mirrored for its claim to be known.
  const errors = answer.errors.filter((fault) => !why || fault.extensions?.code !== 'NOT_MIRRORED');
  const absence = answer.errors.length
    ? 'This object is not mirrored, so only its claim can be shown.'
    : 'This object does not exist.';
  const kind = object?.kind ?? why?.target.kind ?? '';
  const created = ago(object?.metadata.creationTimestamp ?? null);
  const isInMesh = /\.(eventing|messaging|sources)\.knative\.dev$/.test(resource);
  /** @type {[string, string][]} */
  const trail = namespace
    ? [
        ['Namespaces', to(['namespaces'])],
        [namespace, toNamespace(namespace)],
      ]
    : [['Objects', to(['objects'])]];
  const kept = [why, ...(object?.patches ?? [])].filter((each) => ['APPLIED', 'PENDING'].includes(each?.state ?? ''));
  const claimedBy = [...new Set(kept.flatMap((each) => each?.planner ?? []))];
  const ref = { schema, kind, namespace, name };

  const draw = (/** @type {Session} */ { status }) => [
    heading({
      title: [
        h('span.kind', null, kind),
        ' ',
        name,
        object && (object.metadata.deletionTimestamp ? badge('warn', 'Terminating') : readiness(object.ready)),
      ],
      trail: [...trail, [resource.split('.')[0], toKind(schema, namespace)]],
      about: [created && h('span', null, 'Created ', created), object && lastChange(object.lastChange)],
      actions: [
        isInMesh && namespace && h('a.button', { key: 'mesh', href: to(['mesh'], { namespace }) }, 'Event mesh'),
        resource === 'rules.chandler.dev' && h('a.button', { key: 'rule', href: toRule(name) }, 'What it does'),
        object && deleteButton(object, status.mutations),
      ],
    }),
    !object && !errors.length && notice('info', absence),
    h(
      'div.columns',
      null,
      h(
        'div.stack',
        null,
        deletionCard(ref, object, status),
        editor(ref, object?.yaml ?? null, { mutations: status.mutations, claimedBy }) ??
          (object?.yaml && reading(object, object.yaml)),
        why?.desired && card('As claimed', copyButton(why.desired, 'the claim'), yamlBlock(why.desired)),
        timelineCard(timeline, { schema, name, namespace }),
      ),
      h(
        'div.stack',
        null,
        origin(object, why, namespace),
        object?.patches?.length
          ? card('Fields that rules have in it', null, effectList(object.patches, namespace))
          : null,
        object?.verdicts?.length ? card('Verdicts', null, verdictList(object.verdicts, namespace)) : null,
        relatives('Owners', object?.owners, namespace),
        relatives('Dependents', object?.dependents, namespace),
        object && labels(object.metadata.labels) && card('Labels', null, labels(object.metadata.labels)),
      ),
    ),
  ];
  return { title: `${kind} ${name}`.trim(), errors, draw };
}
