// The lists of findings and results, the filters, and the keys.

const FINDINGS_A_PAGE = 20;
const FINDINGS_OPEN = 1;
const MEMBERS_A_PAGE = 5;
const ROWS_A_PAGE = 50;
const FILTERS = ["outcome", "suite", "backend"];

function resultRow(result) {
  const why = result.outcome === "known" ? result.known : result.headline;
  const cells = [
    resultBadge(result),
    element("span.case", element("code", result.id), why && element("span.why", prose(why))),
    element("span.backend", result.backend),
    element("span.number", number(result.words)),
    element("span.number", result.seconds.toFixed(3)),
  ];
  if (result.outcome === "passed" && !result.details) return element("div.result", element("div.row", cells));
  const body = () => {
    const details = detailsOf(result);
    if (result.details && why !== result.headline) details.prepend(element("p.message", prose(result.headline)));
    return details;
  };
  return disclosure("details.result", element("summary.row", cells), body);
}

function findingCard(rows, open) {
  const members = rows.map((row) => results[row]);
  const [first, ...others] = members;
  const backends = [...new Set(members.map((member) => member.backend))].join(", ");
  const suspected = first.outcome === "failed" && first.cause && !first.cause.startsWith(first.id);
  const summary = element(
    "summary",
    resultBadge(first),
    element(
      "span.title",
      element("b", prose(first.headline || first.id)),
      element("span.muted", element("code", first.id), ` on ${first.backend}`),
      first.outcome === "known" && element("span.reason", prose(first.known)),
      suspected && element("span.reason", "Likely cause: ", prose(first.cause)),
    ),
    element("span.reach", element("b", counted(members.length, "result")), element("span.muted", backends)),
  );
  const body = () => {
    const details = detailsOf(first);
    const title = first.outcome === "known" ? "Same reason" : "Same cause";
    if (others.length) details.append(panel(title, paged(others, resultRow, "result", MEMBERS_A_PAGE, ROWS_A_PAGE)));
    return details;
  };
  return disclosure("details.finding", summary, body, open);
}

function showResults() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const chosen = FILTERS.map((name) => [name, byId(name).value]).filter(([, value]) => value);
  const matching = results
    .filter((result) => chosen.every(([name, value]) => result[name] === value))
    .filter((result) => terms.every((term) => searchText(result).includes(term)));
  byId("matches").textContent = `${number(matching.length)} of ${number(results.length)}`;
  byId("rows").replaceChildren(
    matching.length ? paged(matching, resultRow, "result", ROWS_A_PAGE) : element("p.aside", "No result matches."),
  );
}

function searchText(result) {
  const { id, backend, status, outcome, headline, cause, known } = result;
  return (result.searchText ??= [id, backend, status, outcome, headline, cause, known].join("\n").toLowerCase());
}

function filterBy(values) {
  for (const name of ["search", ...FILTERS]) byId(name).value = values[name] ?? "";
  showResults();
}

function setUpResults() {
  for (const name of FILTERS) {
    const values = [...new Set(results.map((result) => result[name]))];
    for (const value of name === "suite" ? values.sort() : values) byId(name).append(new Option(value, value));
    byId(name).addEventListener("change", showResults);
  }
  byId("search").addEventListener("input", showResults);
  byId("clear").addEventListener("click", () => filterBy({}));
  for (const cell of document.querySelectorAll("button.cell")) {
    cell.addEventListener("click", () => {
      filterBy(cell.dataset);
      byId("results").scrollIntoView();
      byId("suite").focus();
    });
  }
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === byId("search") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    byId("search").focus();
  });
  showResults();
}

byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
byId("findings")?.append(
  paged(report.findings, (rows, index) => findingCard(rows, index < FINDINGS_OPEN), "finding", FINDINGS_A_PAGE),
);
byId("known")?.append(paged(report.known, (rows) => findingCard(rows, false), "reason", FINDINGS_A_PAGE));
if (results.length) setUpResults();
