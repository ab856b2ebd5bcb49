// The lists of findings and results, the filters, and the keys.

const FINDINGS_A_PAGE = 20;
const FINDINGS_OPEN = 1;
const MEMBERS_A_PAGE = 5;
const ROWS_A_PAGE = 50;
const FILTERS = ["outcome", "suite", "backend"];
const SEARCHED = ["id", "backend", "status", "outcome", "headline", "cause", "known"];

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
  const body = () => {
    const details = detailsOf(first);
    if (others.length > 0) {
      const title = first.outcome === "known" ? "Same reason" : "Same cause";
      details.append(panel(title, paged(others, resultRow, "result", MEMBERS_A_PAGE, ROWS_A_PAGE)));
    }
    return details;
  };
  return disclosure("details.finding", findingSummary(members), body, open);
}

function findingSummary(members) {
  const [first] = members;
  const backends = distinct(members, "backend").join(", ");
  // A cause that starts with the case's id would only repeat it.
  const hasSuspect = first.outcome === "failed" && first.cause && !first.cause.startsWith(first.id);
  const title = element(
    "span.title",
    element("b", prose(first.headline || first.id)),
    element("span.muted", element("code", first.id), ` on ${first.backend}`),
    first.outcome === "known" && element("span.reason", prose(first.known)),
    hasSuspect && element("span.reason", "Likely cause: ", prose(first.cause)),
  );
  const reach = element("span.reach", element("b", counted(members.length, "result")), element("span.muted", backends));
  return element("summary", resultBadge(first), title, reach);
}

function distinct(members, field) {
  return [...new Set(members.map((member) => member[field]))];
}

function showResults() {
  const matching = matchingResults();
  byId("matches").textContent = `${number(matching.length)} of ${number(results.length)}`;
  if (matching.length > 0) byId("rows").replaceChildren(paged(matching, resultRow, "result", ROWS_A_PAGE));
  else byId("rows").replaceChildren(element("p.aside", "No result matches."));
}

function matchingResults() {
  let matching = results;
  for (const name of FILTERS) {
    const chosen = byId(name).value;
    if (chosen) matching = matching.filter((result) => result[name] === chosen);
  }
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  return matching.filter((result) => terms.every((term) => searchText(result).includes(term)));
}

function searchText(result) {
  result.searchText ??= SEARCHED.map((field) => result[field]).join("\n").toLowerCase();
  return result.searchText;
}

function filterBy(values) {
  for (const name of ["search", ...FILTERS]) byId(name).value = values[name] ?? "";
  showResults();
}

function setUpFilters() {
  for (const name of FILTERS) {
    const values = distinct(results, name);
    if (name === "suite") values.sort();
    for (const value of values) byId(name).append(new Option(value, value));
    byId(name).addEventListener("change", showResults);
  }
  byId("search").addEventListener("input", showResults);
  byId("clear").addEventListener("click", () => filterBy({}));
}

function setUpGrid() {
  for (const cell of document.querySelectorAll("button.cell")) {
    cell.addEventListener("click", () => {
      filterBy(cell.dataset);
      byId("results").scrollIntoView();
      byId("suite").focus();
    });
  }
}

function searchOnSlash(event) {
  if (event.key !== "/" || event.ctrlKey || event.metaKey) return;
  if (event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
}

function switchTheme() {
  const style = document.documentElement.style;
  const systemScheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const scheme = style.colorScheme || systemScheme;
  style.colorScheme = scheme === "dark" ? "light" : "dark";
}

byId("theme").addEventListener("click", switchTheme);
if (report.findings.length > 0) {
  const drawFinding = (rows, index) => findingCard(rows, index < FINDINGS_OPEN);
  byId("findings").append(paged(report.findings, drawFinding, "finding", FINDINGS_A_PAGE));
}
if (report.known.length > 0) {
  const drawReason = (rows) => findingCard(rows, false);
  byId("known").append(paged(report.known, drawReason, "reason", FINDINGS_A_PAGE));
}
if (results.length > 0) {
  setUpFilters();
  setUpGrid();
  document.addEventListener("keydown", searchOnSlash);
  showResults();
}
