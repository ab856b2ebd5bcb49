// Expected against actual, with the digits and bits that differ marked.

const WORDS_AT_FIRST = 3;
// Bits of the sign, the exponent, and then the fraction.
const FLOAT_FIELDS = new Map([["f32", [1, 8, 7, 8, 8]], ["f64", [1, 11, 4, 8, 8, 8, 8, 8, 8]]]);

function hexValue(text) {
  const digits = /^(?:0x)?([0-9a-f]+)$/i.exec(text);
  return digits ? BigInt(`0x${digits[1]}`) : null;
}

function wordsPanel(diff) {
  const left = diff.differing - diff.words.length;
  return panel(
    [
      element("code", `${diff.buffer}: ${diff.type}`),
      " ",
      element("small", `${number(diff.differing)} of ${counted(diff.compared, "word")} wrong`),
    ],
    diff.pattern && element("p.pattern", prose(diff.pattern)),
    paged(diff.words, (word) => drawWord(diff, word), "word", WORDS_AT_FIRST, Infinity),
    left > 0 && element("p.aside", `Left out: ${counted(left, "more wrong word")}.`),
  );
}

function drawWord(diff, word) {
  const { hex, bits, wrongBits } = compareBits(diff.type, [word.expected, word.actual]);
  const place = [
    word.lane !== null && `lane ${word.lane}`,
    word.where || (word.line && `line ${word.line}`),
    wrongBits && `${counted(wrongBits, "bit")} wrong`,
  ];
  const title = element("p", element("code", `${diff.buffer}[${word.index}]`), " ");
  title.append(element("span.muted", place.filter(Boolean).join(" · ")));
  const values = [
    column("names", ["expected", "actual"]),
    column("read", [word.expected_value, word.actual_value]),
    column("hex", hex),
  ];
  return element("div.word", title, element("div.compared", element("div.values", values), element("div.bits", bits)));
}

// Expected above actual. A long word wraps between columns, so each bit stays above its twin.
function column(name, [expected, actual]) {
  return element(`div.column.${name}`, element("span.expected", expected), element("span.actual", actual));
}

function compareBits(type, patterns) {
  const values = patterns.map(hexValue);
  if (values.includes(null)) return { hex: patterns };
  const declared = Number(/^[uif](8|16|32|64)$/.exec(type)?.[1] ?? 8);
  const width = Math.max(declared, ...values.map((value) => 8 * Math.ceil(value.toString(2).length / 8)));
  const digits = (base, length) => markDifferences(values.map((value) => value.toString(base).padStart(length, "0")));
  const fields = (width === declared && FLOAT_FIELDS.get(type)) || range(width / 8).map(() => 8);
  const binary = digits(2, width);
  return {
    hex: digits(16, width / 4).map((marked) => ["0x", marked]),
    bits: fields.map((size) => column("field", binary.map((marked) => marked.splice(0, size)))),
    wrongBits: (values[0] ^ values[1]).toString(2).replaceAll("0", "").length,
  };
}

function markDifferences([expected, actual]) {
  const marked = (own, other) => [...own].map((digit, at) => (digit === other[at] ? digit : element("mark", digit)));
  return [marked(expected, actual), marked(actual, expected)];
}
