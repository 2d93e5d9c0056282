// Queries and mutations.

import { credentials } from './tokens.js';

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

/**
 * @template T
 * @param {string} query
 * @param {Record<string, unknown>} variables
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer<T>>}
 */
export function ask(query, variables, signal) {
  return post(ENDPOINT, credentials(), { query, variables }, signal);
}

/**
 * @template T
 * @param {URL} endpoint
 * @param {Record<string, string>} headers
 * @param {{query: string, variables: Record<string, unknown>}} operation
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer<T>>}
 */
export async function post(endpoint, headers, operation, signal) {
  const response = await fetch(endpoint, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(operation),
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
