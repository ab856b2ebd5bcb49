// Everything known about one result.

const LEFT_OUT = "This page holds no details for this result. Use `--json`, or run the case alone, to get them.";

// The colour and icon of each rerun in a blame.
const OUTCOME_OF_STATUS = new Map([
  ["pass", "passed"],
  ["diverged", "failed"],
  ["unsafe", "failed"],
  ["crashed", "failed"],
  ["timeout", "failed"],
  ["flaky", "failed"],
  ["invalid", "refused"],
  ["unsupported", "unsupported"],
]);

function resultBadge(result) {
  const before = result.was && result.was !== result.status && element("small.was", `before: ${result.was}`);
  return element(`span.badge.${result.outcome}`, element("i.icon"), badgeLabel(result), before);
}

function badgeLabel({ standing, status }) {
  if (standing === "known" || standing === "fixed") return standing;
  if (standing === "failed" && status === "pass") return "unexpected pass";
  return status;
}

function detailsOf(result) {
  const details = result.details;
  if (!details) return element("div.details", element("p.aside", prose(LEFT_OUT)));
  const { before, case_file: caseFile } = details;
  const link = new URL(addressOf(caseOf(result)), location.href).href;
  const shownLink = withAttributes(element("a.link", link), { href: link });
  return element(
    "div.details",
    diagnosis(details, result.headline, result.backend),
    before && earlierFailure(before, result.backend),
    caseFile && caseFilePanel(caseFile),
    details.command && panel("Repeat it", copyable(details.command)),
    element("p.permalink", copyButton("Copy link", () => shownLink), shownLink),
  );
}

function diagnosis(details, headline, backend) {
  const buffersLeftOut = details.buffers - details.diffs.length;
  const light = bystanders([details, ...details.hazards].flatMap((failure) => failure.moments));
  const [source, ...excerpts] = details.listings.map((shown) => listingPanel(shown, light));
  const blame = details.blame && blamePanel(details.blame);
  // A matrix leaves room below it for the source.
  const hasRoom = Boolean(details.diffs[0]?.matrix);
  const panels = [!hasRoom && source, blame, ...excerpts].filter(Boolean);
  const onTheLeft = Math.ceil(panels.length / 2);
  const columns = [panels.slice(0, onTheLeft), panels.slice(onTheLeft)].filter((column) => column.length > 0);
  return [
    messageBelow(headline, details.surprise),
    details.hazards.map((hazard) => hazardLines(headline, hazard)),
    story(headline, details),
    details.known && element("p.message", element("b", "Known: "), prose(details.known)),
    details.fix && element("p.fix", element("b", "Fix: "), prose(details.fix)),
    details.diffs.map((diff, index) => diffPanels(diff, index === 0 && source)),
    buffersLeftOut > 0 && element("p.aside", `Left out: ${counted(buffersLeftOut, "more wrong buffer")}.`),
    element("div.pair", columns.map((column) => element("div.stack", column))),
    details.code !== null && codePanel(table[details.code], backend),
    details.facts.length > 0 && factList(details.facts),
  ];
}

function earlierFailure(details, backend) {
  const heading = element("h3", "Before ", element("small", prose(details.headline)));
  const body = () => element("div.details.earlier", diagnosis(details, details.headline, backend));
  return disclosure("details.fold", element("summary", heading), body);
}

function listingPanel({ name, text, marked }, light) {
  const node = listing(table[text], marked, name || "Source");
  for (const mark of node.querySelectorAll("mark")) {
    const places = [`${name}:${mark.dataset.line}`, `line ${mark.dataset.line} of the ${name}`];
    mark.classList.toggle("light", places.some((place) => light.has(place)));
  }
  return panel(name ? element("code", name) : "Source", node);
}

// A message, in which a drawing takes the place of the lines that tell of a race's two accesses.
function story(headline, { message, moments }) {
  if (moments.length === 0) return messageBelow(headline, message);
  const isDrawn = (line) => moments.some(({ actor, quote }) => line.includes(actor) && line.endsWith(quote));
  const lines = message.split("\n");
  const start = Math.max(lines.findIndex(isDrawn), 0);
  const later = lines.slice(start).filter((line) => !isDrawn(line));
  const opening = messageBelow(headline, lines.slice(0, start).join("\n"));
  return [opening, raceDrawing(moments), messageBelow(headline, later.join("\n"))];
}

// What `message` adds to the headline, which is already shown above the details.
function messageBelow(headline, message) {
  const lines = message.trim().split("\n");
  if (lines[0] === headline) lines.shift();
  return lines.some(Boolean) && element("p.message", prose(lines.join("\n")));
}

function hazardLines(headline, hazard) {
  const { fix, known } = hazard;
  const remark = known
    ? element("p.message", element("b", "Known: "), prose(known))
    : element("p.fix", element("b", "Fix: "), prose(fix));
  return element("div.hazard", story(headline, hazard), remark);
}

function diffPanels(diff, belowMatrix) {
  const lanes = diff.lane_map?.lanes > 1 && laneMap(diff.lane_map);
  if (!diff.matrix) return element("div.pair", wordsPanel(diff), lanes);
  const picture = element("div.stack", matrixPanel(diff), belowMatrix);
  return element("div.pair", picture, element("div.stack", wordsPanel(diff), lanes));
}

function factList(facts) {
  const entries = facts.map(([name, value]) => [element("dt", name), element("dd", prose(value))]);
  return element("dl", entries);
}

function blamePanel({ stage, tool, steady, evidence }) {
  const steadiness = steady ? "the same on every repeat" : "not the same on every repeat";
  return panel(
    ["Blame ", element("small", steadiness)],
    element("p.blame", element("b", stage), " ", element("span", tool)),
    element("ol.ladder", Object.entries(evidence).map(drawRerun)),
  );
}

function drawRerun([rerun, status]) {
  const outcome = OUTCOME_OF_STATUS.get(status) ?? "unsupported";
  return element(`li.${outcome}`, element("i.icon"), element("span", prose(rerun)), element("b", status));
}

function codePanel(code, backend) {
  const isPtx = code.lines.some(([, , line]) => line.startsWith(".version"));
  const title = `${isPtx ? "PTX" : "Code"} given to ${backend}`;
  const heading = element("h3", title, " ", element("small", counted(code.count, "line")));
  return disclosure("details.fold", element("summary", heading), () => listing(code, [], title));
}
