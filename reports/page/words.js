// Expected against actual, with the digits and bits that differ marked.

const WORDS_AT_FIRST = 3;
const BYTE = 8;
const HEX_DIGIT = 4;
// Bits of the sign, the exponent, and then the fraction.
const FLOAT_FIELDS = new Map([
  ["f32", [1, 8, 7, 8, 8]],
  ["f64", [1, 11, 4, 8, 8, 8, 8, 8, 8]],
  ["f16", [1, 5, 2, 8]],
  ["bf16", [1, 8, 7]],
  ["e4m3", [1, 4, 3]],
  ["e5m2", [1, 5, 2]],
]);

function hexValue(text) {
  const digits = /^(?:0x)?([0-9a-f]+)$/i.exec(text);
  return digits ? BigInt(`0x${digits[1]}`) : null;
}

function wordsPanel(diff) {
  const leftOut = diff.differing - diff.words.length;
  const extent = `${number(diff.differing)} of ${counted(diff.compared, "word")} wrong`;
  return panel(
    [element("code", `${diff.buffer}: ${diff.type}`), " ", element("small", extent)],
    diff.pattern && element("p.pattern", prose(`${capitalised(diff.pattern).replace(/\.$/, "")}.`)),
    paged(diff.words, (word) => drawWord(diff, word), "word", WORDS_AT_FIRST, Infinity),
    leftOut > 0 && element("p.aside", `Left out: ${counted(leftOut, "more wrong word")}.`),
  );
}

function drawWord(diff, word) {
  const { hex, bits, wrongBits } = compareBits(diff.type, word);
  const name = element("code", `${diff.buffer}[${word.index}]`);
  const title = element("p", name, " ", element("span.muted", remarksOn(word, diff.matrix, wrongBits)));
  const values = element(
    "div.values",
    column("names", "expected", "actual"),
    column("read", word.expected_value, word.actual_value),
    hex,
  );
  return element("div.word", title, element("div.compared", values, element("div.bits", bits)));
}

function remarksOn(word, matrix, wrongBits) {
  const remarks = [];
  if (matrix) remarks.push(`row ${Math.floor(word.index / matrix.columns)}, column ${word.index % matrix.columns}`);
  if (word.lane !== null) remarks.push(`lane ${word.lane}`);
  if (word.where) remarks.push(word.where);
  else if (word.line) remarks.push(`line ${word.line}`);
  if (wrongBits > 0) remarks.push(`${counted(wrongBits, "bit")} wrong`);
  return remarks.join(" · ");
}

// Expected above actual. A long word wraps between columns, so each bit stays above its twin.
function column(name, expected, actual) {
  return element(`div.column.${name}`, element("span.expected", expected), element("span.actual", actual));
}

// A column for the word in hexadecimal, one for each field of its bits, and how many bits differ.
function compareBits(type, word) {
  const expected = hexValue(word.expected);
  const actual = hexValue(word.actual);
  if (expected === null || actual === null) {
    return { hex: column("hex", word.expected, word.actual), bits: [], wrongBits: 0 };
  }
  const width = Math.max(declaredWidth(type), widthInUse(expected), widthInUse(actual));
  const hex = markedDigits(expected, actual, 16, width / HEX_DIGIT);
  const binary = markedDigits(expected, actual, 2, width);
  return {
    hex: column("hex", ["0x", hex.expected], ["0x", hex.actual]),
    bits: fieldColumns(binary, fieldSizes(type, width)),
    wrongBits: (expected ^ actual).toString(2).replaceAll("0", "").length,
  };
}

function declaredWidth(type) {
  const match = /^(?:[uif]|bf)(8|16|32|64)$/.exec(type);
  return match ? Number(match[1]) : BYTE;
}

// In bits, rounded up to whole bytes.
function widthInUse(value) {
  return BYTE * Math.ceil(value.toString(2).length / BYTE);
}

function fieldSizes(type, width) {
  if (FLOAT_FIELDS.has(type) && width === declaredWidth(type)) return FLOAT_FIELDS.get(type);
  return Array(width / BYTE).fill(BYTE);
}

function fieldColumns({ expected, actual }, sizes) {
  const columns = [];
  let start = 0;
  for (const size of sizes) {
    const end = start + size;
    columns.push(column("field", expected.slice(start, end), actual.slice(start, end)));
    start = end;
  }
  return columns;
}

function markedDigits(expected, actual, base, length) {
  const expectedDigits = expected.toString(base).padStart(length, "0");
  const actualDigits = actual.toString(base).padStart(length, "0");
  return {
    expected: markDifferences(expectedDigits, actualDigits),
    actual: markDifferences(actualDigits, expectedDigits),
  };
}

function markDifferences(own, other) {
  return [...own].map((digit, index) => (digit === other[index] ? digit : element("mark", digit)));
}
