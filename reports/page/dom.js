// Building blocks. Strings only ever become text nodes, so nothing in a result can be read as markup.

// `selector` is a tag and its classes, as in "p.aside". Children may be nested in arrays, and an empty one is
// dropped, so `condition && child` shows a child only where the condition holds.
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
const plural = (count, noun) => (count === 1 ? noun : `${noun}s`);
const counted = (count, noun) => `${number(count)} ${plural(count, noun)}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const range = (length) => Array.from({ length }, (_, index) => index);
const countSet = (flags) => flags.filter(Boolean).length;
const panel = (title, ...children) => element("div.panel", element("h3", title), children);

// Messages quote code between backticks.
function prose(text) {
  const parts = text.split(/`([^`\n]+)`/); // plain text and quoted code, by turns
  return parts.map((part, index) => (index % 2 === 1 ? quoted(part) : part));
}

// One click selects the whole of a command.
const quoted = (code) => element(code.startsWith("lanediff ") ? "code.runnable" : "code", code);

// A <details> whose body is built when it first opens.
function disclosure(selector, summary, buildBody, open = false) {
  const node = element(selector, summary);
  let built = false;
  function build() {
    if (built) return;
    built = true;
    node.append(buildBody());
  }
  node.addEventListener("toggle", build);
  node.open = open;
  if (open) build();
  return node;
}

// Draws `first` items, then `step` more on each press of a button.
function paged(items, draw, noun, first, step = first) {
  const list = element("div.items");
  // Reading goes on at the first new item, and the button may be gone.
  const more = button("button.more", "", () => focusOn(show(step)[0]));
  let shown = 0;
  function show(count) {
    const nodes = items.slice(shown, shown + count).map((item, index) => draw(item, shown + index));
    list.append(...nodes);
    shown += nodes.length;
    const left = items.length - shown;
    if (left > 0) more.textContent = moreLabel(noun, step, left);
    else more.remove();
    return nodes;
  }
  const node = element("div", list, more);
  show(first);
  return node;
}

function moreLabel(noun, step, left) {
  const label = "Show " + counted(Math.min(step, left), `more ${noun}`);
  return left > step ? `${label} of ${number(left)}` : label;
}

function focusOn(item) {
  const target = item.querySelector("summary, button") ?? withAttributes(item, { tabindex: -1 });
  target.focus();
}
