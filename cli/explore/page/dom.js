// Making elements. A string only ever becomes a text node, so the world's text cannot be markup.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */
/** @typedef {Node | string | false | null | undefined} Single */
/** @typedef {Single | Single[] | Single[][]} Child */

const SVG_TAGS = ['svg', 'path', 'line'];

/** @param {Child[]} children */
function nodesOf(children) {
  return children
    .flat(2)
    .flatMap((child) => (typeof child === 'string' ? new Text(child) : child || []));
}

/**
 * @param {string} tag With classes, as in 'p.muted'.
 * @param {Attributes} attributes Those that are false or null are left out.
 * @param {...Child} children
 */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split('.');
  const made = SVG_TAGS.includes(name)
    ? document.createElementNS('http://www.w3.org/2000/svg', name)
    : document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined)
      made.setAttribute(key, String(value));
  }
  for (const each of classes) made.classList.add(each);
  for (const node of nodesOf(children)) made.append(node);
  return made;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function copyAttributes(old, fresh) {
  // These two are the user's, and the links' own.
  const isKept = (/** @type {string} */ name) => name === 'open' || name === 'href';
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isKept(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isKept(name)) old.setAttribute(name, value);
  }
  if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) {
    old.checked = fresh.checked;
    if (old !== document.activeElement) old.value = fresh.value;
  }
}

/**
 * Changes only what differs, so that focus, scrolling and selected text outlast a live update.
 * @param {Element} parent
 * @param {...Child} children
 */
export function show(parent, ...children) {
  const nodes = nodesOf(children);
  const olds = [...parent.childNodes];
  nodes.forEach((fresh, at) => {
    const old = olds[at];
    if (old === undefined) {
      parent.append(fresh);
    } else if (old.nodeName !== fresh.nodeName) {
      old.replaceWith(fresh);
    } else if (old instanceof Element && fresh instanceof Element) {
      copyAttributes(old, fresh);
      show(old, [...fresh.childNodes]);
    } else if (old.nodeValue !== fresh.nodeValue) {
      old.nodeValue = fresh.nodeValue;
    }
  });
  for (const old of olds.slice(nodes.length)) old.remove();
}

/**
 * @param {string} title
 * @param {...Child} explanation
 */
export function emptyNotice(title, ...explanation) {
  return h('div.empty', {}, h('h2', {}, title), h('p', {}, ...explanation));
}

/** @param {string} message */
export function errorNotice(message) {
  return h('p.error', { role: 'alert' }, message);
}
