// Builds elements. A child that is a string becomes a text node, so no content is ever parsed as HTML.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `tag` may end in classes, as in "span.badge.active". An attribute such as `onclick` is a listener. */
export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (value != null) element.setAttribute(key, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** Puts a new copy of a template in `parent`, and returns its parts. A late answer can reach only the old copy. */
export function mount(parent, template) {
  const copy = document.getElementById(template).content.cloneNode(true);
  const parts = Object.fromEntries([...copy.querySelectorAll("[data-part]")].map((e) => [e.dataset.part, e]));
  parent.replaceChildren(copy);
  return parts;
}

export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}
