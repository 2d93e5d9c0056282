// Shortens the names in a drawing, and keeps the parts by which they differ.

/**
 * @param {string[]} parts
 * @param {Set<number>} kept
 */
function joined(parts, kept) {
  return parts.map((part, place) => (kept.has(place) ? part : place === 0 || kept.has(place - 1) ? '…' : '')).join('');
}

/**
 * A name is cut at its dots, dashes and slashes. It keeps each part at which it branches from another name, and then
 * as much of its end as fits.
 * @param {string[]} names
 * @param {number} room In characters.
 * @returns {Map<string, string>} By name.
 */
export function shortened(names, room) {
  const split = names.map((name) => ({ name, parts: name.split(/(?<=[./-])/) }));
  /** @type {Map<string, Set<string>>} The parts that follow each beginning. */
  const following = new Map();
  const beginning = (/** @type {string[]} */ parts, /** @type {number} */ place) => parts.slice(0, place).join('');
  for (const { parts } of split) {
    for (const [place, part] of parts.entries()) {
      const before = beginning(parts, place);
      following.set(before, (following.get(before) ?? new Set()).add(part));
    }
  }
  const shorten = (/** @type {string[]} */ parts) => {
    const places = [...parts.keys()];
    const branches = (/** @type {number} */ place) => (following.get(beginning(parts, place))?.size ?? 0) > 1;
    const kept = new Set([...places.filter(branches), parts.length - 1]);
    for (const place of places.toReversed()) {
      if (joined(parts, new Set([...kept, place])).length > room) break;
      kept.add(place);
    }
    return joined(parts, kept);
  };
  return new Map(split.map(({ name, parts }) => [name, name.length > room ? shorten(parts) : name]));
}
