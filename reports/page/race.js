// A race as two timelines, side by side. Time runs down the page.

function raceDrawing(moments) {
  const accesses = moments.filter((moment) => moment.is_access);
  const between = moments.filter((moment) => !moment.is_access);
  const [first, second] = accesses;
  const verdict = between.length > 0 ? "None of this orders the two accesses" : "Nothing orders the two accesses";
  return element(
    "figure.race",
    accesses.map(({ side, actor }) => element(`div.actor.side-${side}`, element("b", prose(actor)))),
    drawMoment(first),
    between.map(drawMoment),
    element("div.unordered", element("span", verdict)),
    drawMoment(second),
  );
}

function drawMoment({ side, actor, deed, quote, is_access: isAccess }) {
  const { place, code, callers } = partsOf(quote);
  const card = element(
    "div.deed",
    element("span.for-readers", `${actor} `),
    element("b", prose(deed)),
    code && element("code.quoted", code),
    withAttributes(element("span.place", place.replace(/^.*\//, ""), callers), { title: place }),
  );
  return element(`div.moment.side-${side}.${isAccess ? "access" : "sync"}`, card);
}

// A quote is "file:line: text", or "`text` (line N of the PTX)".
// Either may end with the header that it was inlined from, and then with the lines that called its function.
function partsOf(quote) {
  const inPtx = /^`(?<code>.*)` \((?<place>.*?)\)(?: \(in .*\))?$/.exec(quote);
  const inFile = /^(?<place>.*?:\d+): (?<code>.*?)(?: \(in [^()]*:\d+\))?(?<callers> \(called at .*\))?$/.exec(quote);
  return (inPtx ?? inFile)?.groups ?? { place: quote, code: "" };
}

// The places of synchronisation, which a listing marks more lightly than the accesses.
function bystanders(moments) {
  const placesOf = (some) => some.map((moment) => partsOf(moment.quote).place);
  const racing = placesOf(moments.filter((moment) => moment.is_access));
  return new Set(placesOf(moments).filter((place) => !racing.includes(place)));
}
