// The pasted tokens, which last as long as the tab. A hub's pages share the tab's storage, so there each token is kept
// under the path of the page that it was pasted on.

import { HUB, MEMBER } from './hub.js';

const TOKEN = 'chandler.token';
const HUB_KEY = HUB && `${TOKEN} ${HUB.pathname}`;
const OWN_KEY = MEMBER ? `${HUB_KEY}clusters/${MEMBER}/` : (HUB_KEY ?? TOKEN);

/** @type {string | null} Where storage is turned off, the token lasts as long as the page. */
let unstored = null;

/** @param {string} key */
function stored(key) {
  try {
    return sessionStorage.getItem(key);
  } catch {
    return null;
  }
}

/** The one that was pasted on this page. It is read each time, since Back may return to a page after a sign-out. */
function ownToken() {
  return unstored ?? stored(OWN_KEY);
}

/** @param {string | null} pasted It may have a scheme and a space before it. */
export function setToken(pasted) {
  unstored = null;
  try {
    if (pasted) sessionStorage.setItem(OWN_KEY, pasted);
    else sessionStorage.removeItem(OWN_KEY);
  } catch {
    unstored = pasted;
  }
}

/** On a hub, that is the hub's token and every cluster's. */
export function forgetTokens() {
  setToken(null);
  if (!HUB_KEY) return;
  try {
    for (const key of Object.keys(sessionStorage)) {
      if (key === HUB_KEY || key.startsWith(`${HUB_KEY}clusters/`)) sessionStorage.removeItem(key);
    }
  } catch {
    // Storage is turned off.
  }
}

/**
 * @param {string} scheme
 * @param {string | null} token
 * @returns {Record<string, string>} Nothing without a pasted token, which leaves it to a proxy.
 */
function header(scheme, token) {
  return token ? { Authorization: `${scheme} ${token}` } : {};
}

/** For this page's endpoint. The scheme Hub keeps the hub's token from being shown to the member cluster. */
export function credentials() {
  const own = ownToken();
  if (own?.includes(' ')) return { Authorization: own };
  return !own && MEMBER && HUB_KEY ? header('Hub', stored(HUB_KEY)) : header('Bearer', own);
}

/** For the fleet's endpoint, from a cluster's console. */
export function hubCredentials() {
  return header('Bearer', HUB_KEY && stored(HUB_KEY));
}

export function hasToken() {
  return 'Authorization' in credentials();
}
