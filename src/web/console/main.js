// The console of one cluster: its views, and what its frame says.

import { Refusal, ask, attempt } from './api.js';
import { create } from './create.js';
import { dropDeletions } from './deletion.js';
import { h } from './dom.js';
import { dropDrafts } from './drafts.js';
import { MEMBER } from './hub.js';
import { matchingPages } from './jump.js';
import { kinds, notReady, objects } from './kinds.js';
import { effects, namespaces, verdicts } from './lists.js';
import { followPulse } from './live.js';
import { start } from './loader.js';
import { asMember } from './member.js';
import { mesh } from './mesh.js';
import { namespace } from './namespace.js';
import { object } from './object.js';
import { overview } from './overview.js';
import { count, notice } from './parts.js';
import { dropQuery, query } from './query.js';
import { to, toKind, toNamespace } from './routes.js';
import { rule } from './rule.js';
import { rules } from './rules.js';
import { timeline } from './timeline.js';

const SESSION = `{
  viewer { username }
  status {
    version instance cluster access complete paused writer mutations missingPermissions invalidRules
    backfill { percent secondsLeft }
  }
}`;
const PLACES = 'query($search: String) { namespaces(search: $search, first: 8) { items { name } } kinds { schema } }';

/** @type {Record<string, View | undefined>} */
const VIEWS = {
  '/0': overview,
  'namespaces/1': namespaces,
  'namespaces/2': namespace,
  'verdicts/1': verdicts,
  'effects/1': effects,
  'not-ready/1': notReady,
  'rules/1': rules,
  'rules/2': rule,
  'timeline/1': timeline,
  'mesh/1': mesh,
  'objects/1': kinds,
  'objects/3': objects,
  'objects/5': object,
  'create/1': create,
  'query/1': query,
};

const PAGES = [
  { key: 'o', text: 'Overview', path: [] },
  { key: 'n', text: 'Namespaces', path: ['namespaces'] },
  { key: 'r', text: 'Rules', path: ['rules'] },
  { key: 'm', text: 'Event mesh', path: ['mesh'] },
  { key: 'b', text: 'Objects', path: ['objects'] },
  { key: 'q', text: 'Query', path: ['query'] },
  { key: 'v', text: 'Verdicts', path: ['verdicts'] },
  { key: 'e', text: 'Effects', path: ['effects'] },
  { key: 't', text: 'Timeline', path: ['timeline'] },
];

/** @type {Site<Session>['find']} */
async function find(part) {
  /** @type {Answer<{namespaces: Paged<{name: string}>, kinds: Kind[]}>} */
  const { data, errors } = part ? await attempt(PLACES, { search: part }) : { data: {}, errors: [] };
  const places = [
    ...(data.namespaces?.items ?? []).map(({ name }) => ({ text: name, sort: 'Namespace', href: toNamespace(name) })),
    ...matchingPages(PAGES, part),
    ...(data.kinds ?? [])
      .filter(({ schema }) => schema.includes(part))
      .slice(0, 5)
      .map(({ schema }) => ({ text: schema, sort: 'Kind', href: toKind(schema) })),
  ];
  return { places, errors };
}

/** @type {Site<Session>['askSession']} */
async function askSession(signal) {
  /** @type {Answer<Session>} */
  const { data, errors } = await ask(SESSION, {}, signal);
  if (!data.viewer || !data.status) throw new Refusal(errors[0]?.message ?? 'chandler gave no status.', 200);
  return { viewer: data.viewer, status: data.status };
}

/** @param {Backfill} backfill */
function backfillNotice({ percent, secondsLeft }) {
  const left = secondsLeft < 120 ? count(secondsLeft, 'second') : count(Math.round(secondsLeft / 60), 'minute');
  return notice(
    'info',
    `A backfill is under way: ${percent}% is written, with about ${left} to go. `,
    h('a', { href: to(['effects'], { state: 'PENDING' }) }, 'See what is pending'),
  );
}

/** @type {Site<Session>['surroundings']} */
function surroundings({ session, isLive, failure }) {
  const { status, viewer } = session ?? {};
  return {
    liveness: isLive === null ? ['plain', 'Connecting'] : isLive ? ['good', 'Live'] : ['warn', 'Not live'],
    warnings: [
      !failure &&
        isLive === false &&
        notice('warn', 'Live updates are interrupted. The console refreshes every few seconds until they are back.'),
      status?.complete === false &&
        notice(
          'warn',
          'The mirror is incomplete, so objects may be missing from every list and count. ',
          h('a', { href: to(['objects']) }, 'See which kinds'),
        ),
      status?.paused && notice('warn', h('code', null, 'cluster.paused'), ' is set, so chandler writes nothing.'),
      status?.backfill && backfillNotice(status.backfill),
      status?.access === 'write' &&
        !status.writer &&
        notice('info', 'This replica is not the writer, so it may not know why a write failed.'),
    ],
    colophon: [
      status && h('span', null, `chandler ${status.version}, instance ${status.instance}`),
      viewer?.username && h('span', null, 'Signed in as ', h('code', null, viewer.username)),
    ],
  };
}

/** @type {Site<Session>} */
const site = {
  name: 'chandler',
  views: VIEWS,
  pages: PAGES,
  tabs: PAGES.slice(0, 6),
  findable: 'a namespace, a kind or a page',
  keys: [
    ['e', 'Edit this object'],
    ['Ctrl+Enter', 'Run the query, or the dry run'],
    ['← ↑ ↓ →', 'Move in the event mesh'],
  ],
  signIn: {
    title: 'Sign in to chandler',
    advice: [
      'Paste your Kubernetes token, to see what it may read. Where chandler has no cluster access, paste the one in ',
      h('code', null, 'query.tokenFile'),
      '.',
    ],
  },
  // Without any change, ages still pass and permissions still end.
  idleMs: 60_000,
  find,
  askSession,
  surroundings,
  follow: followPulse,
  userOf: ({ viewer }) => viewer.username,
  dropWork() {
    dropDrafts();
    dropDeletions();
    dropQuery();
  },
};

start(MEMBER ? asMember(site, MEMBER) : site);
