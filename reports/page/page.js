// The lists of findings and results, the filters, and the keys.

const FINDINGS_A_PAGE = 20;
const MEMBERS_A_PAGE = 5;
const ROWS_A_PAGE = 50;
const SEARCHED = ["id", "backend", "status", "standing", "headline", "cause", "known", "searched"];

// `linked` is the result that the address names, if it is to be open in this list.
function resultRow(result, linked, list = "") {
  const why = result.standing === "known" ? result.known : result.headline;
  const cells = [
    resultBadge(result),
    element("span.case", element("code", result.id), why && element("span.why", wasLabel(result), prose(why))),
    element("span.backend", result.backend),
    element("span.number", number(result.words)),
    element("span.number", result.seconds.toFixed(3)),
  ];
  if (isPlain(result)) return element("div.result", element("div.row", cells));
  const body = () => {
    const details = detailsOf(result);
    if (result.details && why !== result.headline) details.prepend(element("p.message", prose(result.headline)));
    return details;
  };
  const node = disclosure("details.result", element("summary.row", cells), body, result === linked);
  node.classList.toggle("linked", result === linked);
  return recordOpening(node, result, list);
}

const isPlain = (result) => result.status === "pass" && !result.details && result.outcome !== "failed";

// A result that passes now is shown with the failure that it had.
const wasLabel = (result) => result.status === "pass" && result.was && result.was !== "pass" && "Before: ";

function pagedRows(members, linked, atFirst, list = "") {
  const reaching = Math.max(atFirst, members.indexOf(linked) + 1);
  return paged(members, (result) => resultRow(result, linked, list), "result", reaching, ROWS_A_PAGE);
}

function findingCard(members, linked, open) {
  const [first, ...others] = members;
  const body = () => {
    const details = isPlain(first) ? element("div.details") : detailsOf(first);
    const listed = isPlain(first) ? members : others;
    if (listed.length > 0) details.append(panel(kinship(first), pagedRows(listed, linked, MEMBERS_A_PAGE)));
    return details;
  };
  const node = disclosure("details.finding", findingSummary(members), body, open || members.includes(linked));
  node.classList.toggle("linked", first === linked);
  return recordOpening(node, first);
}

function kinship(result) {
  if (isPlain(result)) return "Same suite";
  return result.known ? "Same reason" : "Same cause";
}

function findingSummary(members) {
  const [first] = members;
  const backends = distinct(members, "backend").join(", ");
  // A cause that has the case's id or its headline would only repeat it.
  const isNews = !first.cause.startsWith(first.id) && !first.cause.includes(first.headline.slice(-20));
  const title = element(
    "span.title",
    element("b", wasLabel(first), prose(first.headline || first.id)),
    element("span.muted", element("code", first.id), ` on ${first.backend}`),
    first.known && element("span.reason", prose(first.known)),
    first.cause && isNews && element("span.reason", "Likely cause: ", prose(first.cause)),
  );
  const reach = element("span.reach", element("b", counted(members.length, "result")), element("span.muted", backends));
  return element("summary", resultBadge(first), title, reach);
}

function distinct(members, field) {
  return [...new Set(members.map((member) => member[field]))];
}

// `isFresh` says that the address names no case, so the first finding is the one to show.
function showSection({ id, groups, open }, linked, isFresh) {
  const findings = groups.map((rows) => rows.map((row) => results[row]));
  const reaching = Math.max(FINDINGS_A_PAGE, findings.findIndex((members) => members.includes(linked)) + 1);
  const draw = (members, index) => findingCard(members, linked, open && isFresh && index === 0);
  byId(id).querySelector(".cards").replaceChildren(paged(findings, draw, "finding", reaching, FINDINGS_A_PAGE));
}

function showResults(linked) {
  const matching = matchingResults();
  byId("matches").textContent = `${number(matching.length)} of ${number(results.length)}`;
  if (matching.length > 0) byId("rows").replaceChildren(pagedRows(matching, linked, ROWS_A_PAGE, "results"));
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

// Draws the page as its address says.
function showAddress() {
  const state = readAddress();
  const linked = results.find((result) => isNamed(result, state));
  const isInASection = report.sections.some(({ groups }) => groups.flat().includes(results.indexOf(linked)));
  const isInTheList = state.in === "results" || !isInASection;
  setControls(state);
  for (const section of report.sections) showSection(section, isInTheList ? undefined : linked, !linked || isInTheList);
  showResults(isInTheList ? linked : undefined);

  byId("absent").hidden = !state.case || Boolean(linked);
  byId("absent").textContent = `The link is to ${state.case} on ${state.on}, which this report does not have.`;
  const isFiltered = CONTROLS.some((name) => state[name]);
  const target = document.querySelector(".linked") ?? (isFiltered ? byId("results") : null);
  target?.scrollIntoView();
}

function setControls(values) {
  for (const name of CONTROLS) byId(name).value = values[name] ?? "";
}

function applyControls(amends = false) {
  const values = Object.fromEntries(CONTROLS.map((name) => [name, byId(name).value]));
  record({ ...values, ...NO_CASE }, amends);
  showResults();
}

function setUpFilters() {
  for (const name of FILTERS) {
    const values = distinct(results, name);
    if (name === "suite") values.sort();
    for (const value of values) byId(name).append(new Option(value, value));
    byId(name).addEventListener("change", () => applyControls());
  }
  // One search is one step for Back, however many keys it takes.
  byId("search").addEventListener("input", () => {
    const { search, case: openCase } = readAddress();
    applyControls(Boolean(search) && !openCase);
  });
  byId("clear").addEventListener("click", () => {
    setControls({});
    applyControls();
  });
}

function setUpGrid() {
  for (const cell of document.querySelectorAll("button.cell")) {
    cell.addEventListener("click", () => {
      setControls(cell.dataset);
      applyControls();
      byId("results").scrollIntoView();
      byId("suite").focus();
    });
  }
}

// Following one would replace the state in the address.
function setUpSectionLinks() {
  for (const link of document.querySelectorAll("header a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const section = byId(link.hash.slice(1));
      section.scrollIntoView();
      withAttributes(section, { tabindex: -1 }).focus({ preventScroll: true });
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
if (results.length > 0) {
  history.scrollRestoration = "manual"; // the address says where to be
  setUpFilters();
  setUpGrid();
  setUpSectionLinks();
  document.addEventListener("keydown", searchOnSlash);
  addEventListener("popstate", showAddress);
  showAddress();
}
