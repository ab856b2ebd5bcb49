"""Runs and campaigns as people read them in a terminal. Users' text is never read as markup."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping

from rich.text import Text

from .outcome import Outcome, outcome_of
from .records import Blame, Campaign, Diff, Failure, Finding, Result, Run, Toolchain
from .text import counted, visible

FINDINGS_SHOWN = 10
OTHERS_SHOWN = 3
WORDS_SHOWN = 4
STYLES = {
    Outcome.FAILED: "bold red",
    Outcome.REFUSED: "bold yellow",
    Outcome.KNOWN: "cyan",
    Outcome.UNSUPPORTED: "yellow",
    Outcome.PASSED: "green",
}


def line(*parts: str | tuple[str, str], indent: int = 0) -> Text:
    text, margin = Text(" " * indent), "\n" + " " * indent
    for part in parts:
        content, style = (part, "") if isinstance(part, str) else part
        text.append(visible(content).replace("\n", margin), style)
    return text


def columns(rows: list[list[str]], indent: int = 2) -> list[Text]:
    """The first row is the heading."""
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    texts = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return [line((text, "" if at else "dim"), indent=indent) for at, text in enumerate(texts)]


def error_lines(message: str, fix: str) -> list[Text]:
    return [line(("error: ", "bold red"), message), line(("Fix: ", "bold green"), fix)]


def toolchain_lines(toolchains: Mapping[str, Toolchain]) -> list[Text]:
    width = max(map(len, toolchains), default=0)
    return [line((name.ljust(width), "bold"), "  ", str(toolchain)) for name, toolchain in toolchains.items()]


def diff_lines(diff: Diff) -> Iterator[Text]:
    rows = [["", "expected", "", "actual", "", "last written by"]]
    for word in diff.words[:WORDS_SHOWN]:
        writer = f"lane {word.lane} at {word.where}" if word.lane is not None else ""
        rows.append(
            [f"{diff.buffer}[{word.index}]", word.expected, word.expected_value, word.actual, word.actual_value, writer]
        )
    yield from columns(rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows], indent=4)
    more = diff.differing - min(len(diff.words), WORDS_SHOWN)
    lanes = f"{diff.lane_map.wrong:,} of {diff.lane_map.lanes:,} lanes wrong" if diff.lane_map else ""
    if summary := "; ".join(filter(None, (f"and {more:,} more" if more else "", lanes, diff.pattern))):
        yield line((summary, "dim"), indent=4)


def _blame_line(blame: Blame) -> Text:
    who = f"{blame.stage}{f' ({blame.tool})' if blame.tool else ''}, {'steady' if blame.steady else 'flaky'}"
    evidence = ", ".join(f"{backend}: {status}" for backend, status in blame.evidence.items())
    return line(("Blame: ", "bold"), who, (f"  [{evidence}]", "dim"), indent=2)


def _failure_lines(failure: Failure) -> Iterator[Text]:
    yield line(failure.message, indent=2)
    for diff in failure.diffs:
        yield from diff_lines(diff)
    source = failure.source.split("\n")
    places = {word.line: word.where for diff in failure.diffs for word in diff.words[:WORDS_SHOWN] if word.line}
    for number, where in places.items():
        if number <= len(source):
            yield line((f"{where} | ", "dim"), source[number - 1].strip(), indent=4)
    if failure.blame:
        yield _blame_line(failure.blame)


def _typed(character: str) -> str:
    """As a shell reads it back. One that cannot be shown stands between single quotes, so they close around it."""
    if character.isprintable():
        return character
    raw = character.encode(errors="surrogateescape" if "\udc80" <= character <= "\udcff" else "surrogatepass")
    return "'$'" + "".join(f"\\x{byte:02x}" for byte in raw) + "''"


def result_lines(result: Result) -> Iterator[Text]:
    status = "UNEXPECTED" if result.surprise else result.status.upper()
    yield line((status, STYLES[outcome_of(result)]), " ", (result.id, "bold"), f" on {result.backend}")
    if result.surprise:
        yield line(result.surprise, indent=2)
    failure = result.failure
    yield from _failure_lines(failure) if failure else ()
    stale = (
        "remove the entry."
        if not failure
        else "if this is accepted too, `--write-expectations` records it. Otherwise: "
    )
    yield line(("Fix: ", "bold green"), (stale if result.surprise else "") + (failure.fix if failure else ""), indent=2)
    if failure and failure.command:
        yield line(("Repeat: ", "bold"), "".join(map(_typed, failure.command)), indent=2)


def describe_result(result: Result) -> str:
    return "\n".join(text.plain for text in result_lines(result))


def _finding_lines(number: int, group: list[Result]) -> Iterator[Text]:
    first, others = group[0], group[1:]
    yield Text()
    if first.failure and first.failure.blame and not first.failure.cause.startswith(first.id):
        yield line((f"Finding {number}: {first.failure.cause}", "bold underline"), f"  {counted(len(group), 'result')}")
    yield from result_lines(first)
    names = [f"{result.id} on {result.backend}" for result in others[:OTHERS_SHOWN]]
    if len(others) > OTHERS_SHOWN:
        names.append(f"and {len(others) - OTHERS_SHOWN:,} more")
    yield from (line(("      " if at else "Also: ", "bold"), (name, "dim"), indent=2) for at, name in enumerate(names))


def reason_lines(title: str, reasons: Counter[str]) -> Iterator[Text]:
    if reasons:
        yield from (Text(), line((title, "bold")))
        yield from (line(f"{count:5,}  {reason}") for reason, count in reasons.most_common())


def run_lines(run: Run) -> Iterator[Text]:
    findings = run.findings()
    for number, group in enumerate(findings[:FINDINGS_SHOWN], 1):
        yield from _finding_lines(number, group)
    if len(findings) > FINDINGS_SHOWN:
        yield from (
            Text(),
            line(f"{counted(len(findings) - FINDINGS_SHOWN, 'more finding')}; `--html` and `--json` have all."),
        )
    outcomes = [(result, outcome_of(result)) for result in run.results]
    yield from reason_lines("Known failures", Counter(x.known for x, outcome in outcomes if outcome is Outcome.KNOWN))
    unsupported = (x.failure.message for x, outcome in outcomes if outcome is Outcome.UNSUPPORTED and x.failure)
    yield from reason_lines(
        "Unsupported, so not tested", Counter(message.partition("\n")[0] for message in unsupported)
    )
    yield from _toolchain_differences(run)
    yield Text()
    if len(run.toolchains) > 1:
        table = Counter((result.backend, outcome) for result, outcome in outcomes)
        kinds = [kind for kind in reversed(Outcome) if any(outcome is kind for _, outcome in outcomes)]
        yield from columns(
            [["", *kinds], *([name, *(f"{table[name, x]:,}" for x in kinds)] for name in run.toolchains)], 0
        )
    yield from _verdict_lines(run, Counter(outcome for _, outcome in outcomes))


def _toolchain_differences(run: Run) -> Iterator[Text]:
    """Where a run had several toolchains for one backend: the cases on which they differ."""
    labels = [label for label in run.toolchains if "@" in label]
    by_id: dict[str, dict[str, str]] = {}
    for result in run.results:
        if result.backend in labels:
            by_id.setdefault(result.id, {})[result.backend] = result.status
    rows = [
        [case_id, *(statuses.get(label, "") for label in labels)]
        for case_id, statuses in by_id.items()
        if len({(label.partition("@")[0], x) for label, x in statuses.items()})
        > len({x.partition("@")[0] for x in statuses})
    ]
    if rows:
        yield from (Text(), line(("Where the toolchains differ", "bold")), *columns([["", *labels], *rows]))


def _verdict_lines(run: Run, counts: Counter[Outcome]) -> Iterator[Text]:
    if idle := [name for name in run.idle_backends() if not counts[Outcome.REFUSED]]:
        yield from error_lines(f"{', '.join(idle)} compared nothing", "select cases that it supports.")
    if not run.complete:
        yield from error_lines("the run was interrupted, so these results are incomplete", "run it again to the end.")
    elif not run.results:
        yield from error_lines("this shard has no cases", "use fewer shards.")
    parts = [(f"{counts[kind]:,} {kind}", STYLES[kind]) for kind in Outcome if counts[kind]]
    replayed, skipped = (
        sum(x.words_skipped for x in run.results if bool(x.orders) is logged) for logged in (True, False)
    )
    tail = f" in {run.seconds:.1f} s; {counted(sum(x.words_compared for x in run.results), 'word')} compared"
    tail += f" ({replayed:,} only by replaying atomics)" * bool(replayed) + f", {skipped:,} skipped" * bool(skipped)
    yield line(*[piece for part in parts for piece in (", ", part)][1:] or ["no results"], tail)


def finding_lines(finding: Finding) -> Iterator[Text]:
    if finding.reduced and finding.result.failure:
        yield line(finding.result.failure.source.rstrip(), indent=4)
    yield from result_lines(finding.result)
    if finding.reproducer:
        yield line(("Reproducer: ", "bold"), shlex.join(["sh", finding.reproducer]), indent=2)


def campaign_lines(campaign: Campaign) -> Iterator[Text]:
    causes = campaign.causes()
    for number, (first, *others) in enumerate(causes[:FINDINGS_SHOWN], 1):
        failure = first.result.failure
        assert failure
        yield from (
            Text(),
            line((f"Finding {number}: {failure.cause}", "bold underline"), f"  {counted(len(others) + 1, 'program')}"),
        )
        yield from finding_lines(first)
    yield Text()
    if len(causes) > FINDINGS_SHOWN:
        yield line(f"{counted(len(causes) - FINDINGS_SHOWN, 'more cause')}; `--html` and `--json` have all.")
    if not campaign.complete:
        yield line(("The campaign was interrupted. Its findings are saved.", "yellow"))
    elif not campaign.programs:
        yield from error_lines("no program was checked", "allow more `--time`, or exclude less.")
    found = (
        f"{counted(len(campaign.findings), 'finding')} with {counted(len(causes), 'likely cause')}"
        if causes
        else "no findings"
    )
    rate = f" ({campaign.programs / campaign.seconds:,.0f} a second)" if campaign.seconds else ""
    discarded = f", {campaign.discarded:,} discarded" if campaign.discarded else ""
    summary = (
        f" in {counted(campaign.programs, 'program')}{discarded}, seed {campaign.seed}, {campaign.seconds:.1f} s{rate}"
    )
    yield line((found, "bold red" if causes else "green"), summary)
