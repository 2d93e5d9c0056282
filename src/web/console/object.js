// One object as YAML, with why it exists. A target that does not exist yet is shown as it is claimed.

import { EFFECT, VERDICT, ask } from './api.js';
import { yamlBlock } from './code.js';
import { h } from './dom.js';
import { editButton, editor } from './editor.js';
import { lastChange } from './namespace.js';
import { ago, badge, card, command, copyButton, heading, labels, notice, readiness, refLink, refOf } from './parts.js';
import { explanation, stateBadge, verdictList } from './reasons.js';
import { CLUSTER, to, toKind, toNamespace } from './routes.js';

const RELATIVE = '{ schema kind metadata { name namespace } }';
const QUERY = `query($schema: String!, $name: String!, $namespace: String) {
  object: genericGet(schema: $schema, name: $name, namespace: $namespace) {
    schema kind yaml kubectl metadataOnly ready
    metadata { name namespace creationTimestamp deletionTimestamp labels }
    lastChange { username impersonatedUser verb time }
    owners(partial: true) ${RELATIVE}
    dependents(partial: true) ${RELATIVE}
    verdicts ${VERDICT}
  }
  why(schema: $schema, name: $name, namespace: $namespace) { ${EFFECT} desired }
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

/** @type {View} */
export async function object({ path: [, resource, version, place, name] }, signal) {
  const schema = `${resource}/${version}`;
  const namespace = place === CLUSTER ? null : place;
  /** @type {Answer<{object: Resource, why: Effect}>} */
  const answer = await ask(QUERY, { schema, name, namespace }, signal);
  const { object, why } = answer.data;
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
  const isKept = why?.state === 'APPLIED' || why?.state === 'PENDING';

  const draw = (/** @type {Session} */ { status }) => [
    heading({
      title: [
        h('span.kind', null, kind),
        ' ',
        name,
        object && (object.metadata.deletionTimestamp ? badge('warn', 'Terminating') : readiness(object.ready)),
      ],
      trail: [...trail, [resource.split('.')[0], toKind(schema, namespace)]],
      about: [created && h('span', null, 'Created ', created), object?.lastChange && lastChange(object.lastChange)],
      actions: isInMesh && namespace && h('a.button', { href: to(['mesh'], { namespace }) }, 'Event mesh'),
    }),
    !object && !errors.length && notice('info', absence),
    h(
      'div.columns',
      null,
      h(
        'div.stack',
        null,
        editor({ schema, kind, namespace, name }, object?.yaml ?? null, { mutations: status.mutations, isKept }) ??
          (object?.yaml && reading(object, object.yaml)),
        why?.desired && card('As claimed', copyButton(why.desired, 'the claim'), yamlBlock(why.desired)),
      ),
      h(
        'div.stack',
        null,
        why &&
          card(
            object ? 'Why it exists' : 'Why it should exist',
            stateBadge(why),
            h('div.body.prose', null, explanation(why, namespace)),
          ),
        object?.verdicts?.length ? card('Verdicts', null, verdictList(object.verdicts, namespace)) : null,
        relatives('Owners', object?.owners, namespace),
        relatives('Dependents', object?.dependents, namespace),
        object && labels(object.metadata.labels) && card('Labels', null, labels(object.metadata.labels)),
      ),
    ),
  ];
  return { title: `${kind} ${name}`.trim(), errors, draw };
}
