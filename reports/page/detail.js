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
  return element(`span.badge.${result.outcome}`, element("i.icon"), badgeLabel(result));
}

function badgeLabel({ outcome, status }) {
  if (outcome === "known") return "known";
  if (outcome === "failed" && status === "pass") return "unexpected pass";
  return status;
}

function detailsOf(result) {
  const details = result.details;
  if (!details) return element("div.details", element("p.aside", prose(LEFT_OUT)));
  const source = table[details.source];
  const code = table[details.code];
  const buffersLeftOut = details.buffers - details.diffs.length;
  return element(
    "div.details",
    messageBelow(result.headline, details.surprise),
    details.hazards.map((hazard) => hazardLines(result.headline, hazard)),
    messageBelow(result.headline, details.message),
    details.known && element("p.message", element("b", "Known: "), prose(details.known)),
    details.fix && element("p.fix", element("b", "Fix: "), prose(details.fix)),
    details.diffs.map(diffPanels),
    buffersLeftOut > 0 && element("p.aside", `Left out: ${counted(buffersLeftOut, "more wrong buffer")}.`),
    element(
      "div.pair",
      source && panel("Source", listing(source, details.marked, "Source")),
      details.blame && blamePanel(details.blame),
    ),
    code && codePanel(code, result.backend),
    details.facts.length > 0 && factList(details.facts),
    details.command && panel("Repeat it", commandLine(details.command)),
  );
}

// What `message` adds to the headline, which is already shown above the details.
function messageBelow(headline, message) {
  const lines = message.trim().split("\n");
  if (lines[0] === headline) lines.shift();
  return lines.some(Boolean) && element("p.message", prose(lines.join("\n")));
}

function hazardLines(headline, { message, fix, known }) {
  const remark = known
    ? element("p.message", element("b", "Known: "), prose(known))
    : element("p.fix", element("b", "Fix: "), prose(fix));
  return element("div.hazard", messageBelow(headline, message), remark);
}

function diffPanels(diff) {
  return element("div.pair", wordsPanel(diff), diff.lane_map && laneMap(diff.lane_map));
}

function factList(facts) {
  const entries = facts.map(([name, value]) => [element("dt", name), element("dd", value)]);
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
  const [, openingLines] = code.runs[0];
  const isPtx = openingLines.some((line) => line.startsWith(".version"));
  const title = `${isPtx ? "PTX" : "Code"} given to ${backend}`;
  const heading = element("h3", title, " ", element("small", counted(code.lines, "line")));
  return disclosure("details.fold", element("summary", heading), () => listing(code, [], title));
}

function commandLine(command) {
  const text = element("code", command);
  const copy = button("button", "Copy", async () => {
    // Selected first, so that Ctrl+C works where the clipboard is closed to pages.
    getSelection().selectAllChildren(text);
    await navigator.clipboard.writeText(command);
    copy.textContent = "Copied";
  });
  return element("div.command", text, copy);
}
