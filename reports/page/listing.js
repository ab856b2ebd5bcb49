// Numbered source lines. One light colouring serves the kernel language, CUDA C++ and PTX.

const TOKENS = {
  "span.comment": /\/\/.*|# .*/,
  "span.keyword": /\b(?:def|if|elif|else|for|in|while|break|continue|return|and|or|not)\b|^\s*[@.#]\w+/,
  "span.literal": /(?<![\w%$.])\d[\w.]*/,
};
const TAGS = Object.keys(TOKENS);
const ANY_TOKEN = new RegExp(TAGS.map((tag) => `(${TOKENS[tag].source})`).join("|"));

function coloured(line) {
  // `split` yields plain text, then one slot for each kind of token, and so on.
  const slots = [null, ...TAGS];
  return line.split(ANY_TOKEN).map((text, index) => {
    const tag = slots[index % slots.length];
    return text && tag ? element(tag, text) : text;
  });
}

// `runs` are the passages that were kept of a text of `lines` lines, each with the number of its first.
function listing({ lines, runs }, marked, label) {
  const rows = [];
  let next = 1;
  for (const [first, texts] of runs) {
    rows.push(gap(first - next));
    rows.push(texts.map((text, offset) => drawLine(text, first + offset, marked)));
    next = first + texts.length;
  }
  rows.push(gap(lines + 1 - next));
  const node = element("div.listing", element("div", rows));
  requestAnimationFrame(() => scrollToMark(node));
  return withAttributes(node, { tabindex: 0, role: "group", "aria-label": label });
}

function gap(count) {
  return count > 0 && element("div.gap", `${counted(count, "line")} left out`);
}

function drawLine(text, line, marked) {
  const selector = marked.includes(line) ? "mark.line" : "div.line";
  return withAttributes(element(selector, element("span", coloured(text))), { "data-line": line });
}

function scrollToMark(node) {
  const mark = node.querySelector("mark");
  if (mark) node.scrollTop = mark.offsetTop - node.clientHeight / 2;
}
