from dataclasses import replace

import pytest
from page_kit import expect, open_everything, texts

from lanediff.reports import html_data
from lanediff.reports.comparison import compare
from lanediff.reports.records import (
    Blame,
    Campaign,
    Diff,
    Excerpt,
    Failure,
    Finding,
    Hazard,
    LaneMap,
    Matrix,
    Moment,
    Result,
    Run,
    Status,
    Toolchain,
    Word,
)

LANES = LaneMap(168, 64, 4, {"0": "200000001", "2": "8000000000"}, [2, 0, 2])
DIFF = Diff("out", "i32", 168, 4, [Word(0, "0x0000000d", "0x00000006", "13", "6", 0, 2)], "Scattered.", LANES)
FAILURE = Failure(
    message="out[0] is wrong",
    fix="Assemble at -O0.",
    cause="lost negation",
    command="lanediff run 'ints/max'",
    diffs=[DIFF],
    blame=Blame("optimiser", "ptxas 13.0.88", True, {"on the CPU": "pass", "at -O3": "diverged"}),
    source="x = 1\nout[0] = max(x, -x)  # here\nreturn\n",
    code=".version 8.0\nneg.s32 %r1, %r0;",
)
DIVERGED = Result("ints/max", "ptx-O3", Status.DIVERGED, failure=FAILURE)
RUN = Run(
    [
        *(Result(f"floats/add[n={number}]", "cpu", Status.PASS, files=[f"sum{number}.cu"]) for number in range(60)),
        DIVERGED,
        replace(DIVERGED, backend="nvrtc"),
        Result("ints/slow", "nvrtc", Status.TIMEOUT, failure=Failure("It hung\nin a spiral", "Shorten the loop.")),
        Result("ints/mulhi", "ptx-O3", Status.DIVERGED, failure=Failure("Trips lost", ""), known="vendor bug 17"),
        Result("floats/f64", "cpu", Status.UNSUPPORTED, failure=Failure("No doubles", "")),
    ],
    {"ptx-O3": Toolchain("ptxas", "13.0.88")},
)


def listed(page):
    return texts(page, "#rows .case > code")


@pytest.mark.full
def test_the_verdict_and_the_grid_count_every_outcome(show):
    page = show(RUN)
    assert texts(page, "h1") == ["Failed 3 of 65 results failed, from 2 causes"]
    assert texts(page, ".totals .tally") == ["3 failed", "1 known", "1 unsupported", "60 passed"]
    assert texts(page, "[data-suite=floats][data-backend=cpu] .tally") == ["1 unsupported", "60 passed"]
    assert texts(page, "[data-suite=ints][data-backend=ptx-O3] .tally") == ["1 failed", "1 known"]
    assert texts(page, "#findings .reach b") == ["2 results", "1 result"]
    assert texts(page, "#known .reason") == ["vendor bug 17"]


def test_a_finding_shows_its_diagnosis(show):
    page = show(RUN)
    assert "".join(texts(page, ".bits .expected")) == f"{13:032b}"
    assert "".join(texts(page, ".bits .actual")) == f"{6:032b}"
    assert (texts(page, ".bits .expected mark"), texts(page, ".hex mark")) == (["1", "0", "1"], ["d", "6"])
    assert texts(page, "mark.line") == ["out[0] = max(x, -x)  # here"]
    assert texts(page, ".ladder li > :is(span, b)") == ["on the CPU", "pass", "at -O3", "diverged"]
    assert texts(page, ".fix, .command code") == ["Fix: Assemble at -O0.", "lanediff run 'ints/max'"]
    page.get_by_text("PTX given to ptx-O3").click()
    expect(page.locator(".fold .line")).to_have_text([".version 8.0", "neg.s32 %r1, %r0;"])


def test_the_lane_map_has_a_row_for_each_warp(show):
    page = show(RUN)
    rows = page.locator(".warp:not(.ruler) .lanes").evaluate_all(
        "rows => rows.map(row => [...row.children].map(lane => lane.matches('.wrong') ? 'x' : '.').join(''))"
    )
    assert rows == ["x" + "." * 31, ".x" + "." * 30, "." * 32, "." * 7 + "x"]
    assert page.get_by_role("img", name="Workgroup 0, wrong in lanes 0, 33").count() == 1
    assert (page.locator(".bars i").count(), page.locator(".bars .wrong").count()) == (3, 2)
    assert "Left out: the map of 1 wrong lane in later workgroups." in texts(page, ".aside")


def test_all_64_bits_are_exact_and_fit_a_phone(show):
    word = Word(0, "0xffffffffffffffff", "0xfffffffffffffffe", "-1", "-2")
    page = show(Run([replace(DIVERGED, failure=replace(FAILURE, diffs=[replace(DIFF, type="i64", words=[word])]))]))
    page.set_viewport_size({"width": 380, "height": 800})
    assert ("".join(texts(page, ".bits .actual")), texts(page, ".bits mark")) == ("1" * 63 + "0", ["1", "0"])
    assert page.locator(".field").last.evaluate("field => field.getBoundingClientRect().right") < 380
    assert page.evaluate("document.documentElement.scrollWidth") == 380


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("add[n=59]", ["floats/add[n=59]"]),
        ("NEGATION nvrtc", ["ints/max"]),
        ("vendor bug", ["ints/mulhi"]),
        ("hung", ["ints/slow"]),
        ("spiral", ["ints/slow"]),
        ("sum7.cu", ["floats/add[n=7]"]),
        (".*", []),
    ],
)
def test_search(show, query, ids):
    page = show(RUN)
    page.fill("#search", query)
    assert (listed(page), texts(page, "#matches")) == (ids, [f"{len(ids)} of 65"])


def test_filters_combine_and_clear(show):
    page = show(RUN)
    page.select_option("#standing", "failed")
    assert listed(page) == ["ints/max", "ints/max", "ints/slow"]
    page.select_option("#backend", "nvrtc")
    assert listed(page) == ["ints/max", "ints/slow"]
    page.select_option("#suite", "floats")
    assert listed(page) == []
    page.click("#clear")
    assert texts(page, "#matches") == ["65 of 65"]


def test_the_keyboard_is_enough(show):
    page = show(RUN)
    page.keyboard.type("/ints/slow")
    assert listed(page) == ["ints/slow"]
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator("#rows .fix")).to_have_text("Fix: Shorten the loop.")
    page.press("[data-suite=floats][data-backend=cpu]", "Enter")
    assert (texts(page, "#matches"), len(listed(page))) == (["61 of 65"], 50)
    page.press("#rows .more", "Enter")
    assert (len(listed(page)), texts(page, ":focus .case")) == (61, ["floats/add[n=49]"])


def test_the_command_can_be_copied(show):
    page = show(RUN)
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.locator(".command button")).to_have_text("Copied")
    page.press("#search", "ControlOrMeta+v")
    expect(page.locator("#search")).to_have_value(FAILURE.command)


def test_the_theme_follows_the_system_until_switched(show):
    page = show(RUN)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    assert page.evaluate(background) == light


def test_every_marked_line_of_a_long_source_is_in_view_at_once(show):
    source = "".join(f"line {number}\n" for number in range(1, 5001))
    page = show(Run([replace(DIVERGED, failure=Failure("wrong", "fix", source=source, lines=[30, 4000]))]))
    assert texts(page, "mark.line") == ["line 30", "line 4000"]
    assert texts(page, "div.gap") == ["3,219 lines left out", "625 lines left out"]
    page.locator(".listing").scroll_into_view_if_needed()
    for number in (30, 4000):
        expect(page.locator(f"mark[data-line='{number}']")).to_be_in_viewport()
    page.get_by_role("button", name="Show 25 lines").click()
    assert texts(page, ".line")[:2] == ["line 1", "line 2"]


def test_what_the_budget_left_out_is_said(show, monkeypatch):
    monkeypatch.setattr(html_data, "BUDGET", 0)
    page = show(RUN)
    expect(page.locator("#left-out")).to_contain_text("the details of 5 results were left out")
    expect(page.locator("#findings .details")).to_contain_text("no details for this result")
    assert texts(page, "#matches") == ["65 of 65"]


def test_a_campaign_leads_with_its_smallest_program(show):
    findings = [Finding(3, DIVERGED, 40, 40), Finding(9, DIVERGED, 2, 84, True, 1.5, 6, "out/9.yaml", "out/9.cu")]
    page = show(Campaign(7, 100, findings=findings))
    assert texts(page, "#findings dd") == [
        "number 9, found after 1.5 s",
        "2 statements, reduced from 84 in 6.0 s",
        "out/9.yaml",
        "out/9.cu",
    ]


@pytest.mark.sampled
@pytest.mark.parametrize("record", [Run(), Campaign(7, 100), Run([Result("s/a", "cpu", Status.PASS, surprise="new")])])
def test_sparse_records_render(show, record):
    page = show(record)
    assert page.inner_text(".facts").endswith(f"exit code {record.exit_code}")


@pytest.mark.sampled
@pytest.mark.parametrize("kind", ["run", "campaign", "comparison"])
def test_markup_and_control_characters_stay_text(show, kind):
    markup = "\"'><u>&lt;</script><!--<script>{{ 7 }}"
    text, shown = f"{markup}\x1b\x00\u202e\udc80", rf"{markup}\x1b\x00\u202e\udc80"
    diff = Diff(text, text, 1, 1, [Word(0, text, text, text, text, 0, 1, text)], text, LANES)
    failure = Failure(text, text, text, text, text, [diff], Blame(text, text, False, {text: text}), text, [1], text)
    diff.matrix = Matrix(2, 2, text, [0, 0], [0, 0], [1, 1], ["90", "00"])
    failure.source_file = text
    failure.excerpts = [Excerpt(text, 7, text, [7])]
    failure.moments = [Moment(side, text, text, text, True) for side in (0, 1)]
    result = Result(text, text, Status.DIVERGED, telemetry={text: 1}, failure=failure)
    toolchains = {text: Toolchain(*[text] * 7)}
    finding = Finding(0, result, 1, 1, case_file=text, reproducer=text, case_text=markup, data_files={text: "AA=="})
    records = {
        "run": Run([result, replace(result, known=text)], toolchains, fault=text, started=text, notes=[text]),
        "campaign": Campaign(1, 1, 0, findings=[finding], toolchains=toolchains),
    }
    records["comparison"] = compare(Run([replace(result, status=Status.CRASHED)], fault=text), records["run"])
    page = show(records[kind])
    open_everything(page)
    assert set(texts(page, "#toolchains tbody th, #versions tbody th")) == {shown}
    assert (page.locator("u").count(), page.locator("script").count()) == (0, 2)
    for selector in (".case > code", ".title > b", ".line", ".command code", ".blame b", ".actor", ".deed > b"):
        assert set(texts(page, selector)) == {shown}
    assert not set("\x1b\x00\u202e\ufffd") & set(page.content())


def test_an_unsafe_kernel_shows_each_hazard_and_its_wrong_values(show):
    hazards = [Hazard("race on a", "guard a.", "1", known="ticket 12"), Hazard("race on b", "guard b.", "2")]
    failure = Failure("race on a", "guard a.", cause="races", hazards=hazards, besides=DIVERGED)
    page = show(Run([Result("own/k", "cpu", Status.UNSAFE, failure=failure)]))
    expect(page.locator(".badge.failed").first).to_have_text("unsafe")
    expect(page.locator(".details").first.locator(".fix")).to_have_text(["Fix: guard b.", "Fix: Assemble at -O0."])
    expect(page.locator(".hazard").first).to_have_text("race on aKnown: ticket 12")


def opened(page):
    return texts(page, "details[open] > summary :is(.case, .muted) > code")


def test_the_filter_by_status(show):
    page = show(RUN)
    page.select_option("#status", "diverged")
    assert listed(page) == ["ints/max", "ints/max", "ints/mulhi"]


def test_search_filters_and_the_open_case_survive_reload_and_back(show):
    page = show(RUN)
    page.locator("#search").press_sequentially("ints")
    page.select_option("#backend", "nvrtc")
    page.click("#rows summary:has-text('ints/slow')")
    page.get_by_role("link", name="Known failures").click()
    page.reload()
    assert (page.input_value("#search"), listed(page)) == ("ints", ["ints/max", "ints/slow"])
    expect(page.locator("#rows .fix")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#rows details[open]")).to_have_count(0)
    page.go_back()
    expect(page.locator("#matches")).to_have_text("4 of 65")
    page.go_back()
    expect(page.locator("#matches")).to_have_text("65 of 65")
    page.go_forward()
    expect(page.locator("#search")).to_have_value("ints")


def test_a_failure_has_a_link_even_far_down_a_long_list(show):
    names = [f"s/a&b=#[n={number}] é+%" for number in range(80)]
    page = show(Run([replace(DIVERGED, id=name) for name in names]))
    page.fill("#search", "n=71]")
    page.click("#rows summary")
    link = page.get_attribute("#rows a.link", "href")
    page.goto("about:blank")
    page.goto(link)
    assert opened(page) == [names[0], names[71]]
    expect(page.locator(".linked .fix")).to_be_in_viewport()
    address, _, state = link.partition("#")  # the folder's name may hold the same digits
    page.goto(f"{address}#{state.replace('71', '99')}")
    expect(page.locator("#absent")).to_contain_text("[n=99] é+% on ptx-O3, which this report does not have")


def test_copy_works_on_plain_http_or_says_what_to_press(show):
    page = show(RUN, on_plain_http=True)
    assert page.evaluate("navigator.clipboard") is None
    page.click(".command button")
    expect(page.locator(".command button")).to_have_text("Copied")
    page.press("#search", "ControlOrMeta+v")
    expect(page.locator("#search")).to_have_value(FAILURE.command)
    page.evaluate("document.execCommand = () => false")
    page.click(".command button")
    expect(page.locator(".command button")).to_contain_text("Press ")
    assert page.evaluate("String(getSelection())") == FAILURE.command


def test_a_comparison_has_its_own_verdict_versions_and_sections(show):
    def wrong(name, digest, **fields):
        return Result(name, "ptx-O3", Status.DIVERGED, failure=Failure(f"wrong {digest}", "", digest=digest), **fields)

    def right(name):
        return Result(name, "ptx-O3", Status.PASS)

    before = [right("s/new"), wrong("s/mended", "a"), wrong("s/same", "b"), wrong("s/other", "c"), right("s/fine")]
    after = [wrong("s/new", "d", known="x"), right("s/mended"), wrong("s/same", "b", known="x"), right("s/fine")]
    after.append(wrong("s/other", "e", known="x"))
    runs = [Run(x, {"ptx-O3": Toolchain("ptxas", version)}) for x, version in [(before, "13.0"), (after, "13.5")]]
    assert runs[1].exit_code == 0
    page = show(compare(*runs))
    assert texts(page, "h1") == ["Regressed 1 newly failing, 1 failing differently"]
    assert page.inner_text(".facts").endswith("exit code 1")
    assert texts(page, "#versions tbody :is(th, td)") == ["ptx-O3", "version", "13.0", "13.5"]
    sections = ("newly-failing", "failing-differently", "fixed", "still-failing")
    assert [texts(page, f"#{x} .title .muted code") for x in sections] == [
        ["s/new"],
        ["s/other"],
        ["s/mended"],
        ["s/same"],
    ]
    assert texts(page, "#fixed .title > b, #failing-differently .fold h3") == ["Before wrong c", "Before: wrong a"]
    page.select_option("#standing", "still passing")
    assert listed(page) == ["s/fine"]


def test_a_comparison_that_lacks_results_gives_no_verdict(show):
    page = show(compare(RUN, Run(RUN.results[2:], RUN.toolchains)))
    assert texts(page, "h1") == ["No verdict The run after lacks 2 results"]
    page.click("#removed summary")
    expect(page.locator("#removed .case")).to_have_text(["floats/add[n=0]", "floats/add[n=1]"])
