// Differences between texts, by line.

/** @typedef {{sign: ' ' | '-' | '+', text: string}} Line */
/** @typedef {{start: number, end: number, lines: string[]}} Hunk Replaces the lines from start up to end. */

/** A changed part with more pairs of lines than this is taken as replaced whole. */
const MAX_PAIRS = 4_000_000;

/** @param {string} text */
export function linesOf(text) {
  return text.replace(/\n$/, '').split('\n');
}

/**
 * By the longest common subsequence of what lies between the common start and end.
 * @param {string} before
 * @param {string} after
 * @returns {Line[]}
 */
export function diff(before, after) {
  const [old, now] = [linesOf(before), linesOf(after)];
  let [start, oldEnd, nowEnd] = [0, old.length, now.length];
  while (start < oldEnd && start < nowEnd && old[start] === now[start]) start++;
  while (start < oldEnd && start < nowEnd && old[oldEnd - 1] === now[nowEnd - 1])
    [oldEnd, nowEnd] = [oldEnd - 1, nowEnd - 1];
  const [a, b] = [old.slice(start, oldEnd), now.slice(start, nowEnd)];

  const width = b.length + 1;
  const common = a.length * b.length <= MAX_PAIRS ? new Uint16Array((a.length + 1) * width) : null;
  for (let i = a.length - 1; common && i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] = a[i] === b[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }

  /** @type {(text: string) => Line} */
  const same = (text) => ({ sign: ' ', text });
  const lines = old.slice(0, start).map(same);
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (common && a[i] === b[j]) {
      lines.push(same(a[i++]));
      j++;
    } else if (
      i < a.length &&
      (!common || j === b.length || common[(i + 1) * width + j] >= common[i * width + j + 1])
    ) {
      lines.push({ sign: '-', text: a[i++] });
    } else {
      lines.push({ sign: '+', text: b[j++] });
    }
  }
  return lines.concat(old.slice(oldEnd).map(same));
}

/** @param {Line[]} lines */
function hunks(lines) {
  /** @type {Hunk[]} */
  const found = [];
  let at = 0;
  lines.forEach(({ sign, text }, index) => {
    if (sign !== ' ' && (lines[index - 1]?.sign ?? ' ') === ' ') found.push({ start: at, end: at, lines: [] });
    if (sign !== '+') at++;
    if (sign === '+') found[found.length - 1].lines.push(text);
    if (sign === '-') found[found.length - 1].end = at;
  });
  return found;
}

/**
 * Both sets of changes to a text, or null if they touch the same lines.
 * @param {string} base
 * @param {string} mine
 * @param {string} theirs
 */
export function merge(base, mine, theirs) {
  const all = [...hunks(diff(base, mine)), ...hunks(diff(base, theirs))];
  const distinct = [...new Map(all.map((hunk) => [JSON.stringify(hunk), hunk])).values()];
  let [lines, limit] = [linesOf(base), Infinity];
  for (const hunk of distinct.sort((one, other) => other.start - one.start)) {
    if (hunk.end > limit || hunk.start === limit) return null;
    lines = [...lines.slice(0, hunk.start), ...hunk.lines, ...lines.slice(hunk.end)];
    limit = hunk.start;
  }
  return `${lines.join('\n')}\n`;
}
