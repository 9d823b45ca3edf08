/* Builds elements. Names from the profiled program only ever become text nodes. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function htmlElement(tag, className, ...children) {
  const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
  if (className) element.className = className;
  element.append(...children);
  return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
export function svgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {Element} Type
 * @param {string} id
 * @param {new () => Type} type
 * @returns {Type}
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the element "${id}" is missing`);
  return element;
}

/** @param {KeyboardEvent} event */
export function isShortcut(event) {
  const { target } = event;
  const typing =
    target instanceof HTMLSelectElement ||
    (target instanceof HTMLInputElement && target.type !== "checkbox");
  return !typing && !event.ctrlKey && !event.metaKey && !event.altKey;
}

/**
 * @param {string} text
 * @param {string} className
 * @param {() => void} action
 */
export function actionButton(text, className, action) {
  const button = htmlElement("button", className, text);
  button.addEventListener("click", action);
  return button;
}
