// Everything known about one result.

const LEFT_OUT = "This page holds no details for this result. Use `--json`, or run the case alone, to get them.";

const badge = (outcome, label) => element(`span.badge.${outcome}`, element("i.icon"), label);

function resultBadge({ outcome, status }) {
  const labels = { known: "known", failed: status === "pass" ? "unexpected pass" : status };
  return badge(outcome, labels[outcome] ?? status);
}

function detailsOf(result) {
  const details = result.details;
  if (!details) return element("div.details", element("p.aside", prose(LEFT_OUT)));
  const [source, code] = [table[details.source], table[details.code]];
  const buffersLeft = details.buffers - details.diffs.length;
  const headline = `${result.headline}\n`; // already shown above the details
  const pastHeadline = (text) => (text.startsWith(headline) ? text.slice(headline.length) : text);
  const messages = [details.surprise, details.message].map((text) => pastHeadline(`${text.trim()}\n`).trimEnd());
  return element(
    "div.details",
    messages.filter(Boolean).map((text) => element("p.message", prose(text))),
    details.known && element("p.message", element("b", "Known: "), prose(details.known)),
    details.fix && element("p.fix", element("b", "Fix: "), prose(details.fix)),
    details.diffs.map((diff) => element("div.pair", wordsPanel(diff), diff.lane_map && laneMap(diff.lane_map))),
    buffersLeft > 0 && element("p.aside", `Left out: ${counted(buffersLeft, "more wrong buffer")}.`),
    element(
      "div.pair",
      source && panel("Source", listing(source, details.marked, "Source")),
      details.blame && blamePanel(details.blame),
    ),
    code && codePanel(code, result.backend),
    details.facts.length > 0 &&
      element("dl", details.facts.map(([name, value]) => [element("dt", name), element("dd", value)])),
    details.command && panel("Repeat it", commandLine(details.command)),
  );
}

function blamePanel({ stage, tool, steady, evidence }) {
  const outcomes = new Map([["pass", "passed"], ["unsupported", "unsupported"], ["invalid", "refused"]]);
  for (const status of ["diverged", "crashed", "timeout", "flaky"]) outcomes.set(status, "failed");
  const rung = ([rerun, status]) => {
    const outcome = outcomes.get(status) ?? "unsupported";
    return element(`li.${outcome}`, element("i.icon"), element("span", prose(rerun)), element("b", status));
  };
  return panel(
    ["Blame ", element("small", steady ? "the same on every repeat" : "not the same on every repeat")],
    element("p.blame", element("b", stage), " ", element("span", tool)),
    element("ol.ladder", Object.entries(evidence).map(rung)),
  );
}

function codePanel(code, backend) {
  const isPtx = code.runs[0][1].some((line) => line.startsWith(".version"));
  const title = `${isPtx ? "PTX" : "Code"} given to ${backend}`;
  const summary = element("summary", element("h3", title, " ", element("small", counted(code.lines, "line"))));
  return disclosure("details.fold", summary, () => listing(code, [], title));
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
