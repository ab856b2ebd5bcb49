// Where in the launch the wrong lanes are: a strip for all of it, and the first workgroups warp by warp.

const WARP = 32;
const WARPS_AT_FIRST = 8;
const FEW_LANES = 8; // a workgroup this small gets large, numbered cells

function laneMap(map) {
  const groups = Object.entries(map.groups).map(([group, mask]) => workgroupOf(map, Number(group), mask));
  const drawn = groups.reduce((sum, group) => sum + group.lanes.filter(Boolean).length, 0);
  const atFirst = Math.max(1, Math.min(4, Math.floor(WARPS_AT_FIRST / Math.ceil(map.workgroup / WARP))));
  const extent = `${number(map.wrong)} of ${number(map.lanes)} wrong, in workgroups of ${map.workgroup}`;
  return panel(
    ["Lanes ", element("small", extent)],
    map.lanes > map.workgroup && densityStrip(map),
    paged(groups, drawWorkgroup, "workgroup", atFirst, atFirst * 4),
    element("p.legend", element("i.lane.wrong"), "wrote a wrong value", element("i.lane"), "did not"),
    drawn < map.wrong &&
      element("p.aside", `Left out: the map of ${counted(map.wrong - drawn, "wrong lane")} in later workgroups.`),
  );
}

function workgroupOf(map, group, mask) {
  const bits = hexValue(mask) ?? 0n;
  const size = Math.min(map.workgroup, map.lanes - group * map.workgroup);
  return { group, lanes: range(size).map((lane) => ((bits >> BigInt(lane)) & 1n) === 1n), few: size <= FEW_LANES };
}

function drawWorkgroup({ group, lanes, few }) {
  const cell = (wrong, lane) =>
    withAttributes(element(wrong ? "i.lane.wrong" : "i.lane"), { title: `local lane ${lane}`, "data-lane": lane });
  const cells = lanes.map(cell);
  const warps = range(Math.ceil(lanes.length / WARP)).map((warp) =>
    element("div.warp", element("span", `warp ${warp}`), element("div.lanes", cells.splice(0, WARP))),
  );
  const ticks = element("div.lanes", [0, 8, 16, 24].map((lane) => element("span", `${lane}`)));
  const ruler = !few && element("div.warp.ruler", element("span", "lane"), ticks);
  const wrong = `wrong in ${lanes.filter(Boolean).length === 1 ? "lane" : "lanes"} ${spans(lanes)}`;
  const title = element("p", element("b", `Workgroup ${group}`), " ", element("span.muted", wrong));
  return withAttributes(element(few ? "div.workgroup.few" : "div.workgroup", title, ruler, warps), {
    role: "img",
    "aria-label": `Workgroup ${group}, ${wrong}`,
  });
}

// The set flags as "0, 4–7".
function spans(flags) {
  const starts = range(flags.length).filter((lane) => flags[lane] && !flags[lane - 1]);
  const ends = range(flags.length).filter((lane) => flags[lane] && !flags[lane + 1]);
  return starts.map((start, index) => (start === ends[index] ? `${start}` : `${start}–${ends[index]}`)).join(", ");
}

function densityStrip({ density, lanes }) {
  const peak = Math.max(1, ...density);
  const slice = lanes / density.length;
  const bars = density.map((wrong, index) => {
    const title = `${number(wrong)} wrong from about lane ${number(Math.round(index * slice))}`;
    const bar = withAttributes(element(wrong ? "i.wrong" : "i"), { title });
    bar.style.height = `${(100 * wrong) / peak}%`;
    return bar;
  });
  const label = `Wrong lanes lie in ${density.filter(Boolean).length} of ${density.length} slices of the launch`;
  const scale = `tallest bar: ${number(peak)} of ${counted(Math.ceil(slice), "lane")}`;
  return element(
    "div.density",
    withAttributes(element("div.bars", bars), { role: "img", "aria-label": label }),
    element("p", ["lane 0", scale, number(lanes - 1)].map((text) => element("span", text))),
  );
}
