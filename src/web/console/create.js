// Creating objects from manifests, as `kubectl create` does. It never changes one that exists.

import { diffBlock } from './code.js';
import { linesOf } from './diff.js';
import { h, redraw } from './dom.js';
import { draftCard, drafts } from './drafts.js';
import { heading, refLink } from './parts.js';
import { outcomeCard, refusals, tryOut, writeButton, writtenCard } from './review.js';
import { to, toNamespace } from './routes.js';

/** @param {{schema?: string, kind?: string, namespace?: string}} start What the manifest begins with. */
export function createLink({ schema, kind, namespace }) {
  return h('a.button', { key: 'create', href: to(['create'], { schema, kind, namespace }) }, 'Create');
}

/**
 * The address may come from anybody's link, so only plain words go into the text.
 * @param {Route['params']} params
 */
function skeleton({ schema, kind, namespace }) {
  const plain = (/** @type {string | undefined} */ text) => (/^[\w./-]+$/.test(text ?? '') ? text : '');
  const apiVersion = schema?.replace(/^[^./]*[./]/, '');
  const place = plain(namespace) && `  namespace: "${namespace}"\n`;
  return `apiVersion: ${plain(apiVersion)}\nkind: ${plain(kind)}\nmetadata:\n  name: \n${place}`;
}

/**
 * @param {import('./drafts.js').Draft} draft
 * @param {import('./review.js').Review} review
 * @param {boolean} mutations
 */
function reviewCard(draft, review, mutations) {
  const { objects, errors, command } = review;
  const title = mutations ? 'What the dry run would create' : 'Your command';
  if (errors.length) return outcomeCard(title, null, { notices: refusals(errors) });
  const content = objects?.map(({ yaml }) => diffBlock(linesOf(yaml ?? '').map((text) => ({ sign: '+', text }))));
  return outcomeCard(title, objects && writeButton(draft, review, 'Create'), { notices: null, content, command });
}

/** @type {View} */
export async function create({ path, params }) {
  const address = to(path, params);
  const { namespace } = params;
  const startAgain = () => {
    drafts.delete(address);
    redraw();
  };

  /** @param {Session} session */
  function draw({ status: { mutations } }) {
    const draft = drafts.get(address) ?? { base: skeleton(params), text: skeleton(params) };
    drafts.set(address, draft);
    const head = heading({
      title: 'Create',
      trail: [namespace ? [namespace, toNamespace(namespace)] : ['Objects', to(['objects'])]],
      about: 'One or more manifests, sent with your own token.',
    });
    if (draft.written) {
      const links = draft.written.objects.map(({ ref }) => refLink(ref));
      const again = h('button', { type: 'button', onclick: startAgain }, 'Create another');
      return [head, writtenCard('Created', [links, again], draft.written)];
    }
    const run = () =>
      tryOut(
        draft,
        {
          name: 'create',
          parameters: '$yaml: String!, $namespace: String',
          args: 'yaml: $yaml, namespace: $namespace',
          variables: { yaml: draft.text, namespace },
        },
        mutations,
      );
    return [
      head,
      draftCard('Manifest', draft, { mutations, notices: [], tryOut: run, discard: startAgain }),
      draft.review?.text === draft.text && reviewCard(draft, draft.review, mutations),
    ];
  }
  return { title: 'Create', draw };
}
