// Building blocks. Strings only ever become text nodes, so nothing in a result can be read as markup.

function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

function withAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function button(selector, label, onClick) {
  const node = element(selector, label);
  node.addEventListener("click", onClick);
  return node;
}

const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const range = (length) => Array.from({ length }, (_, index) => index);
const panel = (title, ...children) => element("div.panel", element("h3", title), children);

// Messages quote code between backticks.
const prose = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", part) : part));

// A <details> whose body is built when it first opens.
function disclosure(selector, summary, buildBody, open = false) {
  const node = element(selector, summary);
  const fill = () => node.children.length === 1 && node.append(buildBody());
  node.addEventListener("toggle", fill);
  node.open = open;
  if (open) fill();
  return node;
}

// Draws `first` items, then `step` more on each press of a button.
function paged(items, draw, noun, first, step = first, list = element("div.items")) {
  let shown = 0;
  const more = button("button.more", "", () => {
    // Reading goes on at the first new item, and the button may be gone.
    const [next] = show(step);
    (next.querySelector("summary, button") ?? withAttributes(next, { tabindex: -1 })).focus();
  });
  function show(count) {
    const nodes = items.slice(shown, shown + count).map((item, index) => draw(item, shown + index));
    list.append(...nodes);
    shown += nodes.length;
    const left = items.length - shown;
    const rest = left > step ? ` of ${number(left)}` : "";
    more.textContent = `Show ${counted(Math.min(step, left), `more ${noun}`)}${rest}`;
    if (!left) more.remove();
    return nodes;
  }
  const node = element("div", list, more);
  show(first);
  return node;
}
