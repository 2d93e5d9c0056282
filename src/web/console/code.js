// YAML, JSON and differences, with a little colour. Colouring only ever splits text; it adds and drops nothing.

import { linesOf } from './diff.js';
import { h } from './dom.js';

/** Longer texts are shown plain, which is quick at any length. */
const MAX_COLOURED_LINES = 3000;
const CONTEXT_LINES = 3;

/** @param {string} text */
function value(text) {
  return /^\s*(-?\d[\d.]*|true|false|null),?$/.test(text) ? h('span.literal', null, text) : text;
}

/**
 * @param {string} text
 * @param {(line: string) => Child} colour
 */
function block(text, colour) {
  const lines = linesOf(text);
  const content =
    lines.length > MAX_COLOURED_LINES ? text : lines.map((line) => h('span.numbered', null, colour(line), '\n'));
  return h('pre.code', null, content);
}

/** @param {string} yaml */
export function yamlBlock(yaml) {
  // Lines that are indented by more than this are the text of a block scalar.
  let scalar = Infinity;
  return block(yaml, (line) => {
    if (!line.trim() || line.search(/\S/) > scalar) return line;
    const [, lead = '', key = '', rest = line] = /^([ -]*)("[^"]*"|[^\s"'-][^\s]*?)(:(?: .*)?)$/s.exec(line) ?? [];
    scalar = /^: [|>][\d+-]*$/.test(rest) ? lead.length : Infinity;
    return key ? [lead, h('span.key', null, key), ':', value(rest.slice(1))] : line;
  });
}

/** @param {unknown} data */
export function jsonBlock(data) {
  return block(JSON.stringify(data, null, 2), (line) => {
    const [, key, rest] = /^( *"(?:[^"\\]|\\.)*")(: .*)$/s.exec(line) ?? [];
    return key ? [h('span.key', null, key), ':', value(rest.slice(1))] : value(line);
  });
}

/** @param {import('./diff.js').Line[]} lines */
export function diffBlock(lines) {
  const isNear = lines.map((_, index) =>
    lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1).some(({ sign }) => sign !== ' '),
  );
  return h(
    'pre.code.diff',
    null,
    lines.map(({ sign, text }, index) => {
      if (!isNear[index]) return (isNear[index - 1] ?? true) && h('span.skipped', null, '⋯\n');
      return h({ ' ': 'span', '-': 'del', '+': 'ins' }[sign], null, `${sign} ${text}\n`);
    }),
  );
}
