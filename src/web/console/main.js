// Loads the view that the address names, and loads it again whenever the cluster changes.

import { Refusal, ask, hasToken, setToken } from './api.js';
import { create } from './create.js';
import { dropDeletions } from './deletion.js';
import { focus, h, render } from './dom.js';
import { dropDrafts } from './drafts.js';
import { frame } from './frame.js';
import { onKey } from './keys.js';
import { kinds, notReady, objects } from './kinds.js';
import { effects, namespaces, verdicts } from './lists.js';
import { followPulse } from './live.js';
import { mesh } from './mesh.js';
import { namespace } from './namespace.js';
import { object } from './object.js';
import { overview } from './overview.js';
import { faults, heading } from './parts.js';
import { isReturning, leave, restore } from './places.js';
import { dropQuery, query } from './query.js';
import { current, setShown } from './routes.js';
import { rule } from './rule.js';
import { rules } from './rules.js';
import { signIn } from './signin.js';
import { timeline } from './timeline.js';

const SESSION = `{
  viewer { username }
  status { version instance cluster access complete paused writer mutations missingPermissions invalidRules }
}`;
/** Without any change, ages still pass and permissions still end. */
const IDLE_MS = 60_000;
const RETRY_MS = 5000;
const PASSING = ['UNAVAILABLE', 'OVERLOADED'];

/** @type {Record<string, View | undefined>} By the path's first segment and its length. */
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

/** @type {View} */
async function notFound() {
  return {
    title: 'No such page',
    draw: () => heading({ title: 'No such page', about: 'The console has nothing at this address.' }),
  };
}

const root = /** @type {HTMLElement} */ (document.getElementById('console'));

/** @type {Session | null} */
let session = null;
/** @type {{page: Page, route: Route} | null} */
let shown = null;
/** A page with a new key is made anew, so that nothing typed into the one before it stays. */
let pageKey = 0;
/** @type {{refusal: string | null} | null} Set while a token is needed. */
let lockedOut = null;
/** @type {string | null} */
let failure = null;
/** @type {boolean | null} */
let isLive = null;
/** @type {(() => void) | null} */
let stopPulse = null;
/** @type {AbortController | null} */
let loading = null;
/** @type {string | null | undefined} */
let lastUser;
let isOutdated = false;
let restUntil = 0;
let timer = 0;

function draw() {
  if (lockedOut) return render(root, h('main.locked', null, signIn(lockedOut.refusal, useToken)));
  const content =
    shown &&
    session &&
    h('div.stack', { key: pageKey, id: 'page' }, withFaults(shown.page.draw(session), shown.page.errors ?? []));
  render(root, frame({ session, isLive, failure, signOut }, content));
}

/**
 * Faults go under the heading, which every page starts with.
 * @param {Child} content
 * @param {Fault[]} errors
 */
function withFaults(content, errors) {
  const [head, ...rest] = Array.isArray(content) ? content : [content];
  return [head, faults(errors), rest];
}

/** @param {string | null} token */
function useToken(token) {
  setToken(token);
  load();
}

/** @param {string | null} refusal */
function lockOut(refusal) {
  stopPulse?.();
  setToken(null);
  [lockedOut, session, shown, stopPulse, isLive, failure] = [{ refusal }, null, null, null, null, null];
  document.title = 'Sign in · chandler';
  draw();
  focus('token');
}

/** Drafts outlast a token that expires, but pass to nobody else. */
function dropWork() {
  dropDrafts();
  dropDeletions();
  dropQuery();
}

function signOut() {
  dropWork();
  lockOut(null);
  // A proxy may have a token of its own.
  load();
}

/**
 * @param {Page} page
 * @param {Route} route
 */
function show(page, route) {
  const former = shown?.route;
  const isOtherPage = !isSame(former?.path, route.path);
  const returns = isReturning();
  if (isOtherPage || returns) pageKey++;
  shown = { page, route };
  setShown(route);
  document.title = `${page.title} · chandler`;
  draw();
  if (returns) {
    restore();
  } else if (former && (isOtherPage || former.params.after !== route.params.after)) {
    scrollTo(0, 0);
    if (isOtherPage) document.getElementById('title')?.focus({ preventScroll: true });
  }
  if (!isSame(former, route)) page.onArrival?.();
}

/**
 * @param {unknown} one
 * @param {unknown} other
 */
function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/**
 * An outdated page may stay, but not under another's address or filters.
 * @param {string} message
 * @param {Route} route
 */
function fail(message, route) {
  failure = message;
  if (!isSame(shown?.route, route)) shown = null;
  setShown(route);
  draw();
}

/** Takes the place of any load that is under way. */
async function load() {
  loading?.abort();
  clearTimeout(timer);
  const { signal } = (loading = new AbortController());
  const [route, started] = [current(), performance.now()];
  const view = VIEWS[`${route.path[0] ?? ''}/${route.path.length}`] ?? notFound;
  isOutdated = false;
  try {
    /** @type {[Answer<Session>, Page]} */
    const [
      {
        data: { viewer, status },
        errors,
      },
      page,
    ] = await Promise.all([ask(SESSION, {}, signal), view(route, signal)]);
    if (signal.aborted) return;
    if (!viewer || !status) throw new Refusal(errors[0]?.message ?? 'chandler gave no status.', 200);
    if (lastUser !== undefined && lastUser !== viewer.username) dropWork();
    [session, lastUser, lockedOut, failure] = [{ viewer, status }, viewer.username, null, null];
    stopPulse ??= followPulse(onPulse);
    show(page, route);
  } catch (error) {
    if (signal.aborted) return;
    const { message, status } = error instanceof Refusal ? error : new Refusal(`The console failed: ${error}`, 0);
    if (status === 401 || lockedOut) lockOut(hasToken() ? message : null);
    else fail(message, route);
  }
  loading = null;
  root.removeAttribute('aria-busy');
  // A view that is costly to answer is asked for less often.
  restUntil = performance.now() + Math.min(RETRY_MS, (performance.now() - started) * 3);
  const isTroubled = failure || shown?.page.errors?.some((fault) => PASSING.includes(fault.extensions?.code ?? ''));
  timer = setTimeout(refresh, isOutdated ? 0 : isTroubled ? RETRY_MS : IDLE_MS);
}

/** Loads again, but one load at a time, and only where somebody can see it. */
function refresh() {
  isOutdated = true;
  if (loading || lockedOut || document.hidden) return;
  clearTimeout(timer);
  timer = setTimeout(load, restUntil - performance.now());
}

/** @param {boolean} isConnected */
function onPulse(isConnected) {
  if (isLive !== isConnected) {
    isLive = isConnected;
    draw();
  }
  refresh();
}

addEventListener('redraw', draw);
addEventListener('keydown', onKey);
addEventListener('hashchange', () => {
  leave();
  root.setAttribute('aria-busy', 'true');
  load();
});
document.addEventListener('visibilitychange', () => isOutdated && refresh());
draw();
load();
