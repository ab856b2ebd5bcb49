// Reads what html_data.py wrote. Most values are numbers of entries in one shared table.

const [report, table] = JSON.parse(byId("data").textContent);

const results = report.rows.map(([id, suite, backend, status, was, standing, words, seconds], row) => {
  const summary = table[report.summaries[row]] ?? []; // a plain pass has none, nor has a row that the budget left out
  const [headline = "", cause = "", known = ""] = summary.map((entry) => table[entry]);
  return {
    id: table[id],
    suite: table[suite],
    backend: table[backend],
    status: table[status],
    was: table[was], // its status in the run that this one is compared with
    standing: table[standing],
    outcome: report.outcomes[table[standing]],
    searched: table[report.searched[row]] ?? "",
    details: table[report.details[row]],
    words,
    seconds,
    headline,
    cause,
    known,
  };
});
