// Builds DOM elements. A child that is a string becomes a text node, so no content is ever parsed as HTML.

const withoutEmpty = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/**
 * Creates an element. `tag` may end in classes, as in "span.badge.active". An attribute such as `onclick` adds
 * a listener, and `style` is an object of CSS properties.
 */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (value != null) element.setAttribute(key, value);
  }
  return setChildren(element, children);
}

/** Replaces an element's children, and returns it. Nested arrays are flattened; null, false and "" are skipped. */
export function setChildren(element, ...children) {
  element.replaceChildren(...withoutEmpty(children));
  return element;
}

/**
 * Puts a new copy of a <template> in `parent`, and returns the copy's elements by their `data-part` names.
 * A reply that arrives late can change only the old copy, which is no longer on the page.
 */
export function mount(parent, template) {
  const copy = document.getElementById(template).content.cloneNode(true);
  const parts = Object.fromEntries(
    [...copy.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]),
  );
  parent.replaceChildren(copy);
  return parts;
}

/** Calls `handler` when a form is submitted, in place of loading a new page. */
export function onSubmit(form, handler) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handler();
  });
}
