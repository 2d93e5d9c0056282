// Describes elements, and brings the document in line with a description. Text only ever becomes a text node.
// Elements that stay are kept, and with them focus, selection, scroll position and whatever was typed.

const SVG = 'http://www.w3.org/2000/svg';

/** @type {WeakMap<Node, Tag>} */
const described = new WeakMap();

/**
 * @param {Child} child
 * @returns {(Tag | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (child === null || child === undefined || child === false) return [];
  return [typeof child === 'number' ? child.toLocaleString('en') : child];
}

/**
 * @param {string} selector A tag name and its classes, like `a.button.primary`.
 * @param {Props | null} [props]
 * @param {Child[]} children
 * @returns {Tag}
 */
export function h(selector, props, ...children) {
  const [name, ...classes] = selector.split('.');
  const all = [...classes, props?.class].filter(Boolean).join(' ');
  return { name, props: { ...props, class: all || null }, children: flatten(children) };
}

/**
 * Leaves the field in use alone, since typing is ahead of any description.
 * @param {HTMLElement} field
 * @param {unknown} value
 */
function fill(field, value) {
  if (field !== document.activeElement) Reflect.set(field, 'value', value ?? '');
}

/**
 * @param {HTMLElement} element
 * @param {Tag} tag
 */
function update(element, tag) {
  const before = described.get(element)?.props ?? {};
  described.set(element, tag);
  for (const name of Object.keys({ ...before, ...tag.props })) {
    const value = tag.props[name];
    if (name === 'key' || value === before[name]) continue;
    if (name.startsWith('on')) Reflect.set(element, name, value ?? null);
    else if (name === 'value') fill(element, value);
    else if (name === 'style') Object.assign(element.style, value);
    else if (value === null || value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? '' : String(value));
  }
  patch(element, tag.children);
}

/**
 * Siblings of one identity are matched in order.
 * @param {Tag | string | undefined} child
 */
function identity(child) {
  if (typeof child !== 'object') return 'text';
  return `${child.name} ${child.props.key ?? child.props.id ?? child.props.class}`;
}

/**
 * @param {Element} parent
 * @param {Tag | string} child
 */
function create(parent, child) {
  if (typeof child === 'string') return document.createTextNode(child);
  const isDrawing = child.name === 'svg' || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, child.name) : document.createElement(child.name);
}

/**
 * @param {Element} parent
 * @param {(Tag | string)[]} children
 */
function patch(parent, children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const id = identity(described.get(node));
    if (!spare.get(id)?.push(node)) spare.set(id, [node]);
  }
  const nodes = children.map((child) => spare.get(identity(child))?.pop() ?? create(parent, child));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    const child = children[index];
    if (typeof child !== 'string') update(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
  });
}

/**
 * @param {Element} root
 * @param {Child} content
 */
export function render(root, content) {
  const focused = document.activeElement;
  patch(root, flatten(content));
  // Moving an element among its siblings takes the focus from it.
  if (focused instanceof HTMLElement && focused.isConnected && document.activeElement === document.body) {
    focused.focus({ preventScroll: true });
  }
}

/** Asks for the screen to be drawn again, at once, after a change to something that a view keeps for itself. */
export function redraw() {
  dispatchEvent(new Event('redraw'));
}

/** @param {EventTarget | null} field */
export function valueOf(field) {
  return /** @type {HTMLInputElement} */ (field).value;
}

/** @param {string} id */
export function focus(id) {
  document.getElementById(id)?.focus();
}
