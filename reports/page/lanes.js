// Where in the launch the wrong lanes are: a strip for all of it, and the first workgroups warp by warp.

const WARP = 32;
const WARPS_AT_FIRST = 8;
const WORKGROUPS_AT_FIRST = 4;
const FEW_LANES = 8; // a workgroup this small gets large, numbered cells
const RULER_TICKS = [0, 8, 16, 24];

function laneMap(map) {
  const groups = Object.entries(map.groups).map(([group, mask]) => workgroupOf(map, Number(group), mask));
  const drawn = groups.reduce((sum, group) => sum + countSet(group.isWrong), 0);
  const leftOut = map.wrong - drawn;
  const atFirst = workgroupsAtFirst(map.workgroup);
  const extent = `${number(map.wrong)} of ${number(map.lanes)} wrong, in workgroups of ${map.workgroup}`;
  return panel(
    ["Lanes ", element("small", extent)],
    map.lanes > map.workgroup * Math.min(groups.length, atFirst) && densityStrip(map),
    paged(groups, drawWorkgroup, "workgroup", atFirst, atFirst * 4),
    element("p.legend", element("i.lane.wrong"), "wrote a wrong value", element("i.lane"), "did not"),
    leftOut > 0 && element("p.aside", `Left out: the map of ${counted(leftOut, "wrong lane")} in later workgroups.`),
  );
}

function workgroupsAtFirst(workgroupSize) {
  const warpsEach = Math.ceil(workgroupSize / WARP);
  const fitting = Math.floor(WARPS_AT_FIRST / warpsEach);
  return Math.max(1, Math.min(WORKGROUPS_AT_FIRST, fitting));
}

// `isWrong` has a flag for each lane. The launch's last workgroup may be short.
function workgroupOf(map, group, mask) {
  const bits = hexValue(mask) ?? 0n;
  const size = Math.min(map.workgroup, map.lanes - group * map.workgroup);
  const isWrong = range(size).map((lane) => ((bits >> BigInt(lane)) & 1n) === 1n);
  return { group, isWrong };
}

function drawWorkgroup({ group, isWrong }) {
  const cells = isWrong.map(drawLane);
  const warps = range(Math.ceil(cells.length / WARP)).map((warp) => drawWarp(warp, cells));
  const wrongLanes = `wrong in ${plural(countSet(isWrong), "lane")} ${spans(isWrong)}`;
  const title = element("p", element("b", `Workgroup ${group}`), " ", element("span.muted", wrongLanes));
  const node = element("div.workgroup", title);
  if (cells.length <= FEW_LANES) node.classList.add("few");
  else node.append(ruler());
  node.append(...warps);
  return withAttributes(node, { role: "img", "aria-label": `Workgroup ${group}, ${wrongLanes}` });
}

function drawLane(wrong, lane) {
  const cell = element(wrong ? "i.lane.wrong" : "i.lane");
  return withAttributes(cell, { title: `local lane ${lane}`, "data-lane": lane });
}

function drawWarp(warp, cells) {
  const own = cells.slice(warp * WARP, (warp + 1) * WARP);
  return element("div.warp", element("span", `warp ${warp}`), element("div.lanes", own));
}

function ruler() {
  const ticks = RULER_TICKS.map((lane) => element("span", `${lane}`));
  return element("div.warp.ruler", element("span", "lane"), element("div.lanes", ticks));
}

// The set flags as "0, 4–7".
function spans(flags) {
  const starts = range(flags.length).filter((lane) => flags[lane] && !flags[lane - 1]);
  const ends = range(flags.length).filter((lane) => flags[lane] && !flags[lane + 1]);
  const span = (start, end) => (start === end ? `${start}` : `${start}–${end}`);
  return starts.map((start, index) => span(start, ends[index])).join(", ");
}

function densityStrip({ density, lanes }) {
  const peak = Math.max(1, ...density);
  const lanesPerSlice = lanes / density.length;
  const bars = density.map((wrong, slice) => {
    const title = `${number(wrong)} wrong from about lane ${number(Math.round(slice * lanesPerSlice))}`;
    const bar = withAttributes(element(wrong > 0 ? "i.wrong" : "i"), { title });
    bar.style.height = `${(100 * wrong) / peak}%`;
    return bar;
  });
  const label = `Wrong lanes lie in ${countSet(density)} of ${density.length} slices of the launch`;
  const scale = `tallest bar: ${number(peak)} of ${counted(Math.ceil(lanesPerSlice), "lane")}`;
  const axis = ["lane 0", scale, number(lanes - 1)].map((text) => element("span", text));
  return element(
    "div.density",
    withAttributes(element("div.bars", bars), { role: "img", "aria-label": label }),
    element("p", axis),
  );
}
