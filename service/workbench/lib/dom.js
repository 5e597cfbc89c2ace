// Build elements. Text always becomes a text node, so nothing that a user wrote can be markup.

let lastId = 0;

/** An element. An attribute whose name starts with `on` is a listener, and one that is false or null is left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children with nodes, texts, fields, and lists of these. False and null are left out. */
export function fill(element, ...children) {
  const present = children.flat(Infinity).filter((child) => child !== false && child != null);
  element.replaceChildren(...present.map((child) => child.node ?? child));
  return element;
}

/** Set CSS properties. The content security policy forbids the `style` attribute, but allows this. */
export function styled(element, properties) {
  Object.assign(element.style, properties);
  return element;
}

export function newId() {
  return `part-${++lastId}`;
}
