// A buffer as a picture of its matrix, in which a wrong tile, row or edge is plain to see.

const PICTURE_PIXELS = 480; // along its longer side
const THINNEST_PIXELS = 36;
const ALL_WRONG = 9;

function matrixPanel(diff) {
  const matrix = diff.matrix;
  const [cellRows, cellColumns] = matrix.cell;
  const size = `${number(matrix.rows)} × ${number(matrix.columns)}`;
  const scale = cellRows * cellColumns > 1 && `A cell stands for ${cellRows} × ${cellColumns} words.`;
  const isPartly = matrix.picture.some((row) => /[1-8]/.test(row));
  return panel(
    ["Matrix ", element("small", matrix.inferred_from ? `${size}, inferred` : size)],
    element("p.pattern", prose(`${capitalised(diff.place)}.`)),
    element("div.matrix", element("span"), axis("columns", matrix.columns), axis("rows", matrix.rows), picture(diff)),
    element(
      "p.legend",
      [element("i.swatch.whole"), "wrong"],
      isPartly && [element("i.swatch.partly"), "partly wrong"],
      [element("i.swatch"), "not wrong"],
      scale && element("span.scale", scale),
    ),
  );
}

function axis(name, length) {
  return element(`div.axis.${name}`, element("span", "0"), element("span", `${length - 1}`));
}

function picture({ matrix, place }) {
  const { rows, columns } = matrix;
  const node = drawn("svg", { viewBox: `0 0 ${columns} ${rows}`, preserveAspectRatio: "none", role: "img" });
  node.setAttribute("aria-label", capitalised(place));
  const pixels = (length) => Math.max((PICTURE_PIXELS * length) / Math.max(rows, columns), THINNEST_PIXELS);
  node.style.width = `${pixels(columns)}px`;
  node.style.aspectRatio = pixels(columns) / pixels(rows);
  matrix.picture.forEach((digits, row) => node.append(...wrongRuns(matrix, digits, row)));
  node.append(gridLines(rows, columns));
  return node;
}

// A rectangle for each run of equal digits.
function wrongRuns({ rows, columns, cell: [cellRows, cellColumns] }, digits, row) {
  return [...digits.matchAll(/([1-9])\1*/g)].map((run) => {
    const x = run.index * cellColumns;
    const y = row * cellRows;
    const width = Math.min(run[0].length * cellColumns, columns - x);
    const height = Math.min(cellRows, rows - y);
    const share = Number(run[1]) / ALL_WRONG;
    const box = drawn("rect", { x, y, width, height, opacity: share < 1 ? 0.4 + 0.35 * share : 1 });
    box.append(drawn("title", {}, `rows ${y} to ${y + height - 1}, columns ${x} to ${x + width - 1}`));
    return box;
  });
}

// At a power of two, as tiles are.
function gridLines(rows, columns) {
  const step = 2 ** Math.ceil(Math.log2(Math.max(rows, columns, 16) / 16));
  const stops = (length) => range(Math.ceil(length / step)).slice(1).map((index) => index * step);
  const lines = [...stops(columns).map((x) => `M${x} 0V${rows}`), ...stops(rows).map((y) => `M0 ${y}H${columns}`)];
  return drawn("path", { d: lines.join("") });
}

function drawn(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  node.append(...children);
  return withAttributes(node, attributes);
}
