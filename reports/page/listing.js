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
  const slots = TAGS.length + 1;
  return line.split(ANY_TOKEN).map((text, at) => (text && at % slots ? element(TAGS[(at % slots) - 1], text) : text));
}

function listing({ lines, runs }, marked, label) {
  const gap = (count) => count > 0 && element("div.gap", `${counted(count, "line")} left out`);
  const drawLine = (text, line) =>
    withAttributes(element(marked.includes(line) ? "mark.line" : "div.line", element("span", coloured(text))), {
      "data-line": line,
    });
  let next = 1;
  const blocks = runs.map(([first, texts]) => {
    const before = gap(first - next);
    next = first + texts.length;
    return [before, texts.map((text, offset) => drawLine(text, first + offset))];
  });
  const node = element("div.listing", element("div", blocks, gap(lines + 1 - next)));
  requestAnimationFrame(() => {
    const mark = node.querySelector("mark");
    if (mark) node.scrollTop = mark.offsetTop - node.clientHeight / 2;
  });
  return withAttributes(node, { tabindex: 0, role: "group", "aria-label": label });
}
