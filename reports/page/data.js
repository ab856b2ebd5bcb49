// Reads what html_data.py wrote. Most values are numbers of entries in one shared table.

const [report, table] = JSON.parse(byId("data").textContent);

const results = report.rows.map(([id, suite, backend, status, outcome, words, seconds], row) => {
  const summary = table[report.summaries[row]] ?? []; // a plain pass has none, nor has a row that the budget left out
  const [headline = "", cause = "", known = ""] = summary.map((entry) => table[entry]);
  return {
    id: table[id],
    suite: table[suite],
    backend: table[backend],
    status: table[status],
    outcome: table[outcome],
    details: table[report.details[row]],
    words,
    seconds,
    headline,
    cause,
    known,
  };
});
