// Everything that chooses what is shown is in the address, after the #.

/** Stands for the namespace of an object that has none. No namespace can be called this. */
export const CLUSTER = '-';

/** @param {string} segment */
function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** @returns {Route} */
export function current() {
  const [path, ...query] = location.hash.slice(1).split('?');
  const params = [...new URLSearchParams(query.join('?'))].filter(([, value]) => value);
  return { path: path.split('/').filter(Boolean).map(decode), params: Object.fromEntries(params) };
}

let shownRoute = current();

/** @param {Route} route */
export function setShown(route) {
  shownRoute = route;
}

/** The route of what is on the screen. It is behind the address while the next page loads. */
export function shown() {
  return shownRoute;
}

/**
 * @param {string[]} path
 * @param {Record<string, string | null | undefined>} [params] Empty ones are left out.
 */
export function to(path, params = {}) {
  const query = new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return `#/${path.map(encodeURIComponent).join('/')}${query.size ? `?${query}` : ''}`;
}

/**
 * This page with other parameters. A cursor holds only for the list that it came from.
 * @param {Record<string, string | null | undefined>} params
 */
export function varied(params) {
  const route = current();
  return to(route.path, { ...route.params, after: null, ...params });
}

/** @param {string} name */
export function toNamespace(name) {
  return to(['namespaces', name]);
}

/**
 * @param {string} schema
 * @param {string | null} [namespace]
 * @param {'true' | 'false'} [ready]
 */
export function toKind(schema, namespace, ready) {
  return to(['objects', ...schema.split('/')], { namespace, ready });
}

/** @param {Ref} ref */
export function toObject(ref) {
  return to(['objects', ...ref.schema.split('/'), ref.namespace || CLUSTER, ref.name]);
}

/** @param {string} name */
export function toRule(name) {
  return to(['rules', name]);
}
