"""Real runs, from the case file to what the page shows."""

import re
import shlex
from pathlib import Path

import pytest
from page_kit import expect, open_everything, texts

import lanediff

COUNTERS = """
    # Several, so that they share a batch.
    matrix:
      step: [1, 2, 3]
    program: |
      @kernel(workgroup=4)
      def main(total: InOut[u32]):
          amount = global_id.x * {{ step }}
          atomic_add(total, 0, amount)
    lanes: 8
    args:
      total: [0]
"""
HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
# Lane i writes i, but 0 in rows 4 to 7 and columns 8 to 11 of 12 by 16.
TILE = f"""{HEADER}.visible .entry fill(.param .u64 out, .param .u32 rows, .param .u32 columns) {{
.reg .b32 %r<8>; .reg .b64 %rd<3>; .reg .pred %p;
mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.x; mad.lo.u32 %r2, %r1, 64, %r0;
and.b32 %r3, %r2, 0xcc; setp.eq.u32 %p, %r3, 0x48; selp.u32 %r4, 0, %r2, %p;
ld.param.u64 %rd0, [out]; mad.wide.u32 %rd1, %r2, 4, %rd0;
st.global.u32 [%rd1], %r4;
ret;
}}
"""
HANDOFF = f"""{HEADER}.visible .entry handoff(.param .u64 cells) {{
.reg .b32 %r<4>; .reg .b64 %rd; .reg .pred %p;
ld.param.u64 %rd, [cells]; mov.u32 %r0, %ctaid.x; setp.ne.u32 %p, %r0, 0; @%p bra WAIT;
st.global.u32 [%rd], 42;
fence.acq_rel.cta;
st.relaxed.gpu.global.u32 [%rd+4], 1;
ret;
WAIT:
ld.acquire.gpu.global.u32 %r1, [%rd+4];
setp.eq.u32 %p, %r1, 0; @%p bra WAIT;
ld.global.u32 %r2, [%rd];
st.global.u32 [%rd+8], %r2;
ret;
}}
"""
# The same, but the first lane of a workgroup waits, and the second reads.
RELAY = f"""{HEADER}.visible .entry handoff(.param .u64 cells) {{
.reg .b32 %r<4>; .reg .b64 %rd; .reg .pred %p, %second;
mov.u32 %r3, %tid.x; setp.ne.u32 %second, %r3, 0;
ld.param.u64 %rd, [cells]; mov.u32 %r0, %ctaid.x; setp.ne.u32 %p, %r0, 0; @%p bra READER;
@!%second st.global.u32 [%rd], 42;
@!%second st.relaxed.gpu.global.u32 [%rd+4], 1;
ret;
READER: @%second bra MEET;
WAIT: ld.acquire.gpu.global.u32 %r1, [%rd+4];
setp.eq.u32 %p, %r1, 0; @%p bra WAIT;
MEET: bar.sync 0;
@%second ld.global.u32 %r2, [%rd];
@%second st.global.u32 [%rd+8], %r2;
ret;
}}
"""


@pytest.fixture(autouse=True)
def in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def marks(scope):
    """By the name of each listing, the number and text of its marked lines."""
    found = {}
    for listing in scope.locator(".listing:has(mark)").all():
        lines = {int(x.get_attribute("data-line")): x.text_content().strip() for x in listing.locator("mark").all()}
        found.setdefault(listing.get_attribute("aria-label"), {}).update(lines)
    return found


def check_against_files(found):
    for name, lines in found.items():
        text = Path(name).read_text().split("\n")
        assert lines == {number: text[number - 1].strip() for number in lines}


def commands_in(page):
    return [shlex.split(command)[1:] for command in texts(page, ".fix .runnable")]


@pytest.mark.full
def test_a_race_in_a_lowering_cites_the_lines_of_the_ptx_that_its_fix_prints(show, write, cli):
    write(COUNTERS)
    page = show(lanediff.run("case.yaml", backend="cpu", fault="lost-update"))
    page.goto(f"{page.url}#case=case[step=3]&on=cpu&in=results")
    expect(page.locator("#rows .linked")).to_have_count(1)
    failure = page.locator("#rows .linked")
    found = marks(failure)
    cited = [int(re.fullmatch(r"line (\d+) of the PTX", place)[1]) for place in texts(failure, ".place")]
    assert {number: found["PTX"][number].rstrip(";") for number in cited} == dict(
        zip(cited, texts(failure, ".quoted"), strict=True)
    )
    assert found["case.yaml"] == {8: "atomic_add(total, 0, amount)"}
    [command] = commands_in(failure)
    printed = cli(*command).stdout.split("\n")
    assert found["PTX"] == {number: printed[number - 1].strip() for number in cited}


@pytest.mark.toolchain
def test_a_compilers_ptx_is_counted_without_the_rest_of_the_batch(write):
    write(COUNTERS)
    together = lanediff.run("case.yaml", backend="nvrtc-cpu", fault="lost-update").results[-1].failure
    alone = lanediff.run("case.yaml", "case[step=3]", backend="nvrtc-cpu", fault="lost-update").results[0].failure
    assert (together.message, together.excerpts) == (alone.message, alone.excerpts)
    [ptx] = [excerpt for excerpt in together.excerpts if excerpt.name == "PTX"]
    quoted = re.findall(r"`(\S+) .*` \(line (\d+) of the PTX", together.message)
    assert len(quoted) == 2
    assert all(form in ptx.text.split("\n")[int(number) - ptx.first] for form, number in quoted)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("statement", "more", "lines"),
    [
        ("out[global_id.x + 1] = 1", "", [5]),
        ("out[global_id.x] = nothing", "", [5]),
        ("out[global_id.x] = 1", "budget: {kernel_launches: 0}", [8]),
        ("out[global_id.x] = 1", "contract: {target: sm_80, contains: [bar]}", [8]),
        ("out[global_id.x] = 1", "expect: {out: [1, 2]}", [8]),
        ("out[global_id.x] = 1", "compare: {out: nearly}", [8]),
    ],
)
def test_each_kind_of_failure_shows_its_lines_as_the_file_has_them(show, write, statement, more, lines):
    program = f"@kernel(workgroup=2)\n  def main(out: Out[u32]):\n      {statement}"
    write(
        f"# A comment.\nprogram: |\n  {program}\nlanes: 2\nargs: {{out: {{count: 2}}}}\n{more}\n", "my cases/a b.yaml"
    )
    found = marks(show(lanediff.run("my cases", backend="cpu")))
    assert {name: list(marked) for name, marked in found.items()} == {"my cases/a b.yaml": lines}
    check_against_files(found)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("out", "rows", "origin"),
    [("count: 192", 12, " (inferred from rows and columns)"), ("shape: [12, 16]", 0, "")],
)
def test_an_own_kernels_wrong_tile_is_plain_with_its_line_and_lanes(show, write, out, rows, origin):
    write(TILE, "fill.ptx")
    write(f"""
        cuda: {{file: fill.ptx, entry: fill, workgroup: 64}}
        groups: 3
        args: {{out: {{type: u32, {out}}}, rows: {{type: u32, value: {rows}}}, columns: {{type: u32, value: 16}}}}
        expect: {{out: {{iota: 0}}}}
    """)
    page = show(lanediff.run("case.yaml", backend="cpu"))
    place = f"The wrong words fill rows 4 to 7, columns 8 to 11, in a matrix of 12 by 16{origin}."
    assert texts(page, ".pattern") == [place]
    picture = page.locator(".matrix svg").bounding_box()
    cell = picture["width"] / 16
    boxes = [box.bounding_box() for box in page.locator(".matrix rect").all()]
    drawn = [(x["y"] - picture["y"], x["x"] - picture["x"], x["width"]) for x in boxes]
    assert [[round(length / cell) for length in box] for box in drawn] == [[row, 8, 4] for row in range(4, 8)]
    assert texts(page, ".word > p .muted")[0].startswith("row 4, column 8 · lane 72 · fill.ptx:9")
    assert page.get_by_role("img", name="Workgroup 1, wrong in lanes 8–11, 24–27, 40–43, 56–59").count() == 1  # noqa: RUF001
    assert marks(page)["fill.ptx"] == {9: "st.global.u32 [%rd1], %r4;"}


@pytest.mark.full
@pytest.mark.toolchain
@pytest.mark.parametrize("statement", ["out[0] = threadIdx.x;", "out[threadIdx.x] = 9;", "out[0] = absent;"])
def test_a_race_a_wrong_value_and_a_compile_error_show_their_line_of_a_header(show, write, statement):
    write(f"// A header.\n__global__ void k(int* out) {{\n    {statement}\n}}\n", "src/k.cuh")
    write('#include "k.cuh"\n', "src/k.cu")
    write("""
        cuda: {file: src/k.cu, entry: k, workgroup: 2}
        groups: 1
        args: {out: {type: i32, value: [0, 0]}}
        expect: {out: [1, 0]}
    """)
    assert marks(show(lanediff.run("case.yaml", backend="cpu")))["src/k.cuh"] == {3: statement}


def timeline(page):
    """From top to bottom: the side of the page on which each step is drawn, whether it races, and its place."""
    frame = page.locator(".race").bounding_box()
    steps = []
    for moment in sorted(page.locator(".moment").all(), key=lambda moment: moment.bounding_box()["y"]):
        card = moment.locator(".deed").bounding_box()
        side = "right" if card["x"] + card["width"] / 2 > frame["x"] + frame["width"] / 2 else "left"
        steps.append((side, "access" in moment.get_attribute("class"), moment.locator(".place").text_content()))
    return steps


def test_an_own_kernels_race_is_drawn_with_the_synchronisation_between(show, write):
    write(HANDOFF, "k.ptx")
    write("""
        cuda: {file: k.ptx, entry: handoff, workgroup: 1}
        groups: 2
        args: {cells: {type: u32, value: [0, 0, 0]}}
        expect: {cells: [42, 1, 42]}
    """)
    page = show(lanediff.run("case.yaml", backend="cpu"))
    page.set_viewport_size({"width": 380, "height": 800})
    assert texts(page, ".actor") == ["lane 0 (workgroup 0)", "lane 1 (workgroup 1)"]
    first, *between, last = timeline(page)
    assert (first, last) == (("left", True, "k.ptx:7"), ("right", True, "k.ptx:14"))
    assert {("left", False, "k.ptx:8"), ("left", False, "k.ptx:9"), ("right", False, "k.ptx:12")} == set(between)
    assert texts(page, "mark.line:not(.light)") == ["st.global.u32 [%rd], 42;", "ld.global.u32 %r2, [%rd];"]
    check_against_files(marks(page))
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_a_flag_that_another_lane_reads_for_the_workgroup_is_drawn(show, write):
    write(RELAY, "k.ptx")
    write("""
        cuda: {file: k.ptx, entry: handoff, workgroup: 2}
        groups: 2
        args: {cells: {type: u32, value: [0, 0, 0]}}
        expect: {cells: [42, 1, 42]}
    """)
    page = show(lanediff.run("case.yaml", backend="cpu"))
    assert sorted(texts(page, ".sync.side-1 b")) == [
        "another lane of its workgroup atomically reads with ld.acquire.gpu.global.u32",
        "arrives at bar.sync",
    ]


@pytest.mark.full
@pytest.mark.toolchain
@pytest.mark.parametrize(("bug", "steps"), [("missing_fence", 4), ("stream_race", 2)])
def test_the_races_of_a_whole_program_are_drawn(show, cli, examples, bug, steps):
    cli("exec", "--html", "report.html", examples / "programs" / "bugs.cu", "--", bug)
    page = show()
    [(name, lines)] = marks(page).items()
    check_against_files({name: lines})
    assert len(timeline(page)) == steps
    assert {place for _, _, place in timeline(page)} <= {f"bugs.cu:{number}" for number in lines}


@pytest.mark.full
@pytest.mark.toolchain
def test_the_examples_triangles_are_drawn(show, examples):
    page = show(lanediff.run(examples / "causal", backend="cpu"))
    rows = [(int(x.get_attribute("x")), int(x.get_attribute("width"))) for x in page.locator(".matrix rect").all()]
    assert rows == [(row + 1, 15 - row % 16) for row in range(96) if row % 16 != 15]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("statement", "between", "verdict"),
    [
        ("pass", [], "Nothing orders the two accesses"),
        ("barrier()", [("left", False, "case.yaml:7"), ("right", False, "case.yaml:7")], "None of this orders"),
        ("atomic_add(flag, 0, 1)", [("left", False, "case.yaml:7"), ("right", False, "case.yaml:7")], "None of this"),
    ],
)
def test_a_programs_race_is_drawn_too(show, write, statement, between, verdict):
    write(f"""
        program: |
          @kernel(workgroup=1)
          def main(data: InOut[u32], flag: InOut[u32], out: Out[u32]):
              barrier()
              if global_id.x == 0:
                  data[0] = 7
              {statement}
              out[global_id.x] = data[0]
        lanes: 2
        args: {{data: [0], flag: [0], out: {{count: 2}}}}
    """)
    page = show(lanediff.run("case.yaml", backend="cpu"))
    assert timeline(page) == [("left", True, "case.yaml:6"), *between, ("right", True, "case.yaml:8")]
    expect(page.locator(".unordered")).to_contain_text(verdict)


def test_one_stale_expectation_is_one_cause(show, write, cli):
    write(COUNTERS)
    write("known: [{id: case, status: diverged, reason: an old bug}]", "known.yaml")
    done = cli("run", "case.yaml", "--backend", "cpu", "--expectations", "known.yaml", "--html", "report.html")
    assert done.stdout.count("UNEXPECTED") == 1
    page = show()
    assert texts(page, "h1") == ["Failed 3 of 3 results failed, from 1 cause"]
    assert texts(page, "#suite option") == ["Any suite", "case"]
    expect(page.locator(".fix")).to_contain_text("remove the entry")


@pytest.mark.full
@pytest.mark.parametrize(
    ("more", "label"),
    [
        ("expect: {out: {start: 0, value: [0, 1]}}", "190 skipped, since the case has no answer for them"),
        ("compare: none", "192 skipped, since the case says compare: none"),
    ],
)
def test_skipped_words_have_their_real_reason(show, write, more, label):
    write(TILE, "fill.ptx")
    write(f"""
        cuda: {{file: fill.ptx, entry: fill, workgroup: 64}}
        groups: 3
        args:
          out: {{type: u32, fill: 7, count: 192}}
          rows: {{type: u32, value: 1}}
          columns: {{type: u32, value: 1}}
        {more}
    """)
    page = show(lanediff.run("case.yaml", "atomics/order/old_values[op=add,type=u32]", backend="cpu"))
    facts = texts(page, ".facts span")
    assert label in facts
    assert "1,024 judged only by replaying the order of atomics" in facts


def test_a_zero_of_the_wrong_sign_is_called_that(show, write):
    write("""
        program: |
          @kernel(workgroup=2)
          def main(xs: In[f32], out: Out[f32]):
              out[global_id.x] = fma(0.0, xs[global_id.x], -0.0)
        lanes: 2
        args: {xs: [1.0, 2.0], out: {count: 2}}
    """)
    page = show(lanediff.run("case.yaml", backend="cpu", fault="fma-zero-folded"))
    assert texts(page, ".pattern") == ["Only the sign of zero differs."]
    assert "flush" not in page.inner_text(".fix")


@pytest.mark.full
def test_a_campaigns_page_alone_gives_each_case_file(show, cli, tmp_path):
    options = ("--backend", "cpu", "--fault", "remainder-unsigned")
    cli("fuzz", *options, "--seed", "3", "--programs", "30", "--no-reduce", "--jobs", "1", "--json", "campaign.json")
    cli("report", "campaign.json", "--html", "report.html")
    page = show()
    open_everything(page)
    for link in page.locator("#rows .download").all():
        with page.expect_download() as download:
            link.click()
        download.value.save_as(tmp_path / "saved" / download.value.suggested_filename)
    saved = {path.name: path.read_bytes() for path in Path("saved").iterdir()}
    assert saved == {path.name: path.read_bytes() for path in Path("findings").iterdir() if path.is_file()}
    assert saved and cli("run", "saved", *options).returncode == 1


@pytest.mark.full
def test_the_page_of_a_comparison_agrees_with_the_command(show, write, cli):
    write(COUNTERS)
    write("known: [{id: case, status: diverged, reason: accepted}]", "known.yaml")
    cli("run", "case.yaml", "--backend", "cpu", "--json", "before.json")
    faulty = ("--fault", "lost-update", "--expectations", "known.yaml")
    assert cli("run", "case.yaml", "--backend", "cpu", *faulty, "--json", "after.json").returncode == 0
    done = cli("report", "after.json", "--against", "before.json", "--html", "report.html", "--junit", "junit.xml")
    assert (done.returncode, done.stdout.split("\n")[-2]) == (1, "Regressed: 3 newly failing, 0 newly unsupported.")
    assert texts(show(), "h1") == ["Regressed 3 newly failing"]
    assert Path("junit.xml").read_text().count('<failure message="newly failing') == 3
