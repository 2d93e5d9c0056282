// Loads the view that the address names, and loads it again whenever what it shows may have changed.

import { Refusal } from './api.js';
import { focus, h, render } from './dom.js';
import { frame } from './frame.js';
import { onKey } from './keys.js';
import { faults, heading } from './parts.js';
import { isReturning, leave, restore } from './places.js';
import { current, setShown } from './routes.js';
import { signIn } from './signin.js';
import { forgetTokens, hasToken, setToken } from './tokens.js';

const RETRY_MS = 5000;
const PASSING = ['UNAVAILABLE', 'OVERLOADED'];

/** @type {View<unknown>} */
async function notFound() {
  return {
    title: 'No such page',
    draw: () => heading({ title: 'No such page', about: 'The console has nothing at this address.' }),
  };
}

const root = /** @type {HTMLElement} */ (document.getElementById('console'));

/** @type {Site<any>} */
let site;
/** @type {object | null} */
let session = null;
/** @type {{page: Page<unknown>, route: Route} | null} */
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
  if (lockedOut) return render(root, h('main.locked', null, signIn(site.signIn, lockedOut.refusal, useToken)));
  const content =
    shown &&
    session &&
    h('div.stack', { key: pageKey, id: 'page' }, withFaults(shown.page.draw(session), shown.page.errors ?? []));
  render(root, frame(site, { session, isLive, failure }, signOut, content));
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
export function useToken(token) {
  setToken(token);
  load();
}

/** @param {string | null} refusal */
export function lockOut(refusal) {
  loading?.abort();
  clearTimeout(timer);
  stopPulse?.();
  setToken(null);
  [lockedOut, session, shown, stopPulse, isLive, failure] = [{ refusal }, null, null, null, null, null];
  document.title = `Sign in · ${site.name}`;
  draw();
  focus('token');
}

function signOut() {
  site.dropWork?.();
  forgetTokens();
  lockOut(null);
  // A proxy may have a token of its own.
  load();
}

/**
 * @param {Page<unknown>} page
 * @param {Route} route
 */
function show(page, route) {
  const former = shown?.route;
  const isOtherPage = !isSame(former?.path, route.path);
  const returns = isReturning();
  if (isOtherPage || returns) pageKey++;
  shown = { page, route };
  setShown(route);
  document.title = `${page.title} · ${site.name}`;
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
  const view = site.views[`${route.path[0] ?? ''}/${route.path.length}`] ?? notFound;
  isOutdated = false;
  try {
    const [answered, page] = await Promise.all([site.askSession(signal), view(route, signal)]);
    if (signal.aborted) return;
    const user = site.userOf?.(answered);
    // Drafts outlast a token that expires, but pass to nobody else.
    if (lastUser !== undefined && lastUser !== user) site.dropWork?.();
    [session, lastUser, lockedOut, failure] = [answered, user, null, null];
    stopPulse ??= site.follow?.(onPulse) ?? null;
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
  timer = setTimeout(refresh, isOutdated ? 0 : isTroubled ? RETRY_MS : (shown?.page.idleMs ?? site.idleMs));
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

/**
 * @template S
 * @param {Site<S>} chosen
 */
export function start(chosen) {
  site = chosen;
  addEventListener('redraw', draw);
  addEventListener('keydown', (event) => onKey(site, event));
  addEventListener('hashchange', () => {
    leave();
    root.setAttribute('aria-busy', 'true');
    load();
  });
  // The browser may have kept the page for Back, from before a sign-out.
  addEventListener('pageshow', (event) => event.persisted && load());
  document.addEventListener('visibilitychange', () => isOutdated && refresh());
  draw();
  load();
}
