// Numbered source lines. One light colouring serves the kernel language, CUDA C++ and PTX.

const CONTEXT = 4; // lines on each side of a marked one
const SHORT = 24; // a listing of so few lines is shown whole
const FEWEST_FOLDED = 4;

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

// `lines` are those that were kept of a text of `count`. All that lie far from the marked ones are folded away, so
// that every marked line is in view.
function listing({ count, lines }, marked, label) {
  const isNear = (position) => marked.some((mark) => Math.abs(mark - position) <= CONTEXT);
  const isShown = (position) => count <= SHORT || (marked.length > 0 ? isNear(position) : position <= SHORT);
  const draw = (line) => drawLine(line, marked);
  const rows = [];
  let next = 1;
  for (const passage of passagesOf(lines, isShown)) {
    const [first] = passage[0];
    rows.push(gap(first - next));
    rows.push(isShown(first) || passage.length < FEWEST_FOLDED ? passage.map(draw) : fold(passage, draw));
    next = first + passage.length;
  }
  rows.push(gap(count + 1 - next));
  const node = element("div.listing", element("div", rows));
  return withAttributes(node, { tabindex: 0, role: "group", "aria-label": label });
}

// Consecutive lines that are all shown, or all not.
function passagesOf(lines, isShown) {
  const passages = [];
  let previous = -1;
  for (const line of lines) {
    const [position] = line;
    if (position !== previous + 1 || isShown(position) !== isShown(previous)) passages.push([]);
    passages.at(-1).push(line);
    previous = position;
  }
  return passages;
}

function fold(lines, draw) {
  const node = button("button.gap", `Show ${counted(lines.length, "line")}`, () => {
    const box = node.closest(".listing");
    node.replaceWith(...lines.map(draw));
    box.focus({ preventScroll: true });
  });
  return node;
}

function gap(count) {
  return count > 0 && element("div.gap", `${counted(count, "line")} left out`);
}

function drawLine([position, numberInFile, text], marked) {
  const selector = marked.includes(position) ? "mark.line" : "div.line";
  return withAttributes(element(selector, element("span", coloured(text))), { "data-line": numberInFile });
}
