// Whether this page is a hub's, and which. The server says so in the page, since a proxy's prefix could be any path.

const { page } = document.documentElement.dataset;
const here = new URL('.', document.baseURI);

/** The cluster whose console this is. Null on the fleet's page, and on a worker that is no hub. */
export const MEMBER = page === 'member' ? (/\/clusters\/([a-z0-9-]+)\/$/.exec(here.pathname)?.[1] ?? null) : null;

/** The address of the fleet's page. Null on a worker that is no hub, and behind a proxy that serves one cluster alone. */
export const HUB = page === 'fleet' ? here : MEMBER ? new URL('../../', here) : null;

/**
 * From the fleet's page into a cluster's console.
 * @param {string} cluster
 * @param {string} [route]
 */
export function toCluster(cluster, route = '') {
  return `clusters/${encodeURIComponent(cluster)}/${route}`;
}
