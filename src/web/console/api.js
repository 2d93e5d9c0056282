// Queries and mutations, and the pasted token that goes with them. The token lasts as long as the tab.

const TOKEN = 'chandler.token';

/** Relative, so that a proxy may serve the console under a prefix. */
export const ENDPOINT = new URL('graphql', document.baseURI);

export const REF = '{ schema kind namespace name }';
export const VERDICT = `{ about ${REF} namespace planner reason message needsAttention }`;
export const EFFECT = `target ${REF} part planner state action verdict ${VERDICT} claims ${VERDICT} hasHiddenClaims`;
export const ACTOR = '{ username impersonatedUser verb time }';
export const PAGED = 'total next complete';
export const PAGE_SIZE = 50;

/** The request as a whole failed. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no answer.
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @type {string | null} */
let token = null;
try {
  token = sessionStorage.getItem(TOKEN);
} catch {
  // Storage is turned off.
}

/** @param {string | null} pasted */
export function setToken(pasted) {
  token = pasted;
  try {
    if (pasted) sessionStorage.setItem(TOKEN, pasted);
    else sessionStorage.removeItem(TOKEN);
  } catch {
    // It then lasts as long as the page.
  }
}

export function hasToken() {
  return token !== null;
}

/** @returns {Record<string, string>} Nothing without a pasted token, which leaves it to a proxy. */
export function credentials() {
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/**
 * @template T
 * @param {string} query
 * @param {Record<string, unknown>} variables
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer<T>>}
 */
export async function ask(query, variables, signal) {
  const response = await fetch(ENDPOINT, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...credentials() },
    body: JSON.stringify({ query, variables }),
    redirect: 'manual',
    signal: AbortSignal.any([AbortSignal.timeout(60_000), ...(signal ? [signal] : [])]),
  }).catch(() => {
    throw new Refusal('chandler does not answer.', 0);
  });
  if (response.type === 'opaqueredirect') throw new Refusal('Your proxy wants you to sign in. Reload the page.', 0);
  const body = await response.json().catch(() => null);
  if (!response.ok || !body) {
    const cause = body?.errors?.[0]?.message ?? `The answer has status ${response.status}, and is not from GraphQL.`;
    throw new Refusal(cause, response.status);
  }
  return { data: body.data ?? {}, errors: body.errors ?? [] };
}

/**
 * For what the user set off: a request that fails is one more fault to show beside it.
 * @template T
 * @param {string} query
 * @param {Record<string, unknown>} variables
 * @returns {Promise<Answer<T>>}
 */
export function attempt(query, variables) {
  return ask(query, variables).catch((error) => ({ data: {}, errors: [{ message: error.message }] }));
}
