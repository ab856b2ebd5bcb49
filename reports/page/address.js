// The search, the filters and the open case live in the address, so that they survive a reload, Back and a paste.

const FILTERS = ["standing", "status", "suite", "backend"];
const CONTROLS = ["search", ...FILTERS];

// `case` and `on` name the open result, and `in` is "results" if it was opened in the list of all.
function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function addressOf(state) {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  return `#${query}`.replaceAll("%2F", "/");
}

// Makes a step that Back undoes, unless it `amends` the latest.
function record(changes, amends = false) {
  const address = addressOf({ ...readAddress(), ...changes });
  if (amends) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
}

const NO_CASE = { case: "", on: "", in: "" };
const caseOf = (result) => ({ case: result.id, on: result.backend });
const isNamed = (result, state) => result.id === state.case && result.backend === state.on;

// Follows a person's clicks, and not the `toggle` events that drawing the page causes too.
function recordOpening(node, result, list = "") {
  node.firstElementChild.addEventListener("click", () => {
    if (!node.open) record({ ...caseOf(result), in: list });
    else if (isNamed(result, readAddress())) record(NO_CASE);
  });
  return node;
}
