"""Runs and campaigns as people read them in a terminal. Users' text is never read as markup."""

from __future__ import annotations

import shlex
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from rich.text import Text

from .outcome import Outcome, fix_for, outcome_of, place_in_matrix, skipped_words, why_unfinished
from .records import (
    INFERRED,
    Blame,
    Campaign,
    Diff,
    Failure,
    Finding,
    Result,
    Run,
    Status,
    Toolchain,
    backend_family,
    without_axes,
)
from .text import counted, first_line, joined, visible

FINDINGS_SHOWN = 10
KNOWN_REASONS_SHOWN = 10
HAZARDS_FIRST = "mend the hazards first, since they may be what made these values wrong."
OTHERS_SHOWN = 3
WORDS_SHOWN = 4
COUNTED_ONE_BY_ONE = 60  # results
STYLES = {
    Outcome.FAILED: "bold red",
    Outcome.REFUSED: "bold yellow",
    Outcome.KNOWN: "cyan",
    Outcome.UNSUPPORTED: "yellow",
    Outcome.PASSED: "green",
}

Part = str | tuple[str, str]  # plain text, or text and its style
ByOutcome = dict[Outcome, list[Result]]  # every outcome, in its own order


# Building blocks


def line(*parts: Part, indent: int = 0) -> Text:
    margin = " " * indent
    text = Text(margin)
    for part in parts:
        content, style = (part, "") if isinstance(part, str) else part
        text.append(visible(content).replace("\n", "\n" + margin), style)
    return text


def aligned(rows: list[list[str]]) -> list[str]:
    """Each row as one text, with its cells padded into columns."""
    rows = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def columns(rows: list[list[str]], indent: int = 2) -> list[Text]:
    """The first row is the heading."""
    heading, *body = aligned(rows)
    return [line((heading, "dim"), indent=indent), *(line(text, indent=indent) for text in body)]


def fix_line(fix: str, indent: int = 0) -> Text:
    return line(("Fix: ", "bold green"), fix, indent=indent)


def error_lines(message: str, fix: str) -> list[Text]:
    return [line(("error: ", "bold red"), message), fix_line(fix)]


def reason_lines(title: str, reasons: Counter[str], most: int = sys.maxsize) -> Iterator[Text]:
    if not reasons:
        return
    yield Text()
    yield line((title, "bold"))
    ranked = reasons.most_common()
    for reason, count in ranked[:most]:
        yield line(f"{count:5,}  {reason}")
    if rest := ranked[most:]:
        inferred = sum(count for reason, count in rest if reason.endswith(INFERRED))
        remark = f", {inferred:,} of them inferred" if inferred else ""
        others = counted(len(rest), "other reason")
        yield line(f"{sum(count for _, count in rest):5,}  for {others}{remark}; `--html` and `--json` have all")


def toolchain_lines(toolchains: Mapping[str, Toolchain]) -> list[Text]:
    width = max(map(len, toolchains), default=0)
    return [line((name.ljust(width), "bold"), "  ", str(toolchain)) for name, toolchain in toolchains.items()]


def _finding_title(number: int, cause: str, extent: str) -> Text:
    return line((f"Finding {number}: {cause}", "bold underline"), f"  {extent}")


def _left_out(count: int, noun: str) -> Text:
    return line(f"{counted(count, f'more {noun}')}; `--html` and `--json` have all.")


# One result


def describe_result(result: Result) -> str:
    return "\n".join(text.plain for text in result_lines(result))


def result_lines(result: Result) -> Iterator[Text]:
    status = "UNEXPECTED" if result.surprise else result.status.upper()
    yield line((status, STYLES[outcome_of(result)]), " ", (result.id, "bold"), f" on {result.backend}")
    if result.surprise:
        yield line(result.surprise, indent=2)
    if result.hazards:
        yield from _unsafe_lines(result)
    else:
        yield from _ending_lines(result)
    if result.failure and result.failure.command:
        command = "".join(map(_as_typed, result.failure.command))
        yield line(("Repeat: ", "bold"), command, indent=2)


def _ending_lines(result: Result) -> Iterator[Text]:
    if result.failure:
        yield from _failure_lines(result.failure)
    yield fix_line(fix_for(result), indent=2)


def _unsafe_lines(result: Result) -> Iterator[Text]:
    if result.surprise:
        yield fix_line(fix_for(result), indent=2)
    for hazard in result.hazards:
        if hazard.known:
            yield line(("Known: ", "cyan"), f"{first_line(hazard.located)} ({hazard.known})", indent=2)
        else:
            yield line(hazard.located, indent=2)
            yield fix_line(hazard.fix, indent=2)
    besides = result.besides
    if not besides or not besides.failure:
        return
    if besides.known:
        yield line(("Known: ", "cyan"), f"{first_line(besides.message)} ({besides.known})", indent=2)
    else:
        yield line(("Besides: ", "bold"), besides.status, indent=2)
        yield from _failure_lines(besides.failure)
        is_explained = besides.status is Status.DIVERGED and not all(hazard.known for hazard in result.hazards)
        yield fix_line(HAZARDS_FIRST if is_explained and not besides.surprise else fix_for(besides), indent=2)


def _as_typed(character: str) -> str:
    """As a shell reads it back. One that cannot be shown stands between single quotes, so they close around it."""
    if character.isprintable():
        return character
    is_undecodable_byte = "\udc80" <= character <= "\udcff"
    raw = character.encode(errors="surrogateescape" if is_undecodable_byte else "surrogatepass")
    escapes = "".join(f"\\x{byte:02x}" for byte in raw)
    return f"'$'{escapes}''"


def _failure_lines(failure: Failure) -> Iterator[Text]:
    yield line(failure.message, indent=2)
    for diff in failure.diffs:
        yield from diff_lines(diff)
    yield from _source_lines(failure)
    if failure.blame:
        yield _blame_line(failure.blame)


def diff_lines(diff: Diff) -> Iterator[Text]:
    words = diff.words[:WORDS_SHOWN]
    heading = ["", "expected", "", "actual", "", ""]
    rows = []
    for word in words:
        writer = ""
        if word.lane is not None:
            heading[-1] = "last written by"
            writer = f"lane {word.lane} at {word.where}"
        element = f"{diff.buffer}[{word.index}]"
        rows.append([element, word.expected, word.expected_value, word.actual, word.actual_value, writer])
    yield from columns([heading, *rows], indent=4)

    remarks = []
    if more := diff.differing - len(words):
        remarks.append(f"and {more:,} more")
    if diff.lane_map:
        remarks.append(f"{diff.lane_map.wrong:,} of {diff.lane_map.lanes:,} lanes wrong")
    if summary := joined("; ", [*remarks, diff.pattern]):
        yield line((summary, "dim"), indent=4)
    if diff.matrix:
        yield line((place_in_matrix(diff), "dim"), indent=4)


def _source_lines(failure: Failure) -> Iterator[Text]:
    """The lines of the program that should have written the words shown."""
    source = failure.source.split("\n")
    places = {}
    for diff in failure.diffs:
        places.update({word.line: word.where for word in diff.words[:WORDS_SHOWN] if word.line})
    for number, where in places.items():
        if number <= len(source):
            yield line((f"{where} | ", "dim"), source[number - 1].strip(), indent=4)


def _blame_line(blame: Blame) -> Text:
    culprit = blame.stage
    if blame.tool:
        culprit += f" ({blame.tool})"
    steadiness = "steady" if blame.steady else "flaky"
    evidence = ", ".join(f"{rerun}: {status}" for rerun, status in blame.evidence.items())
    return line(("Blame: ", "bold"), f"{culprit}, {steadiness}", (f"  [{evidence}]", "dim"), indent=2)


# A run


def run_lines(run: Run, counts_words: bool = True) -> Iterator[Text]:
    """The last is the tally."""
    findings = run.findings()
    for number, group in enumerate(findings[:FINDINGS_SHOWN], 1):
        yield Text()
        yield from _group_lines(number, group)
    if len(findings) > FINDINGS_SHOWN:
        yield Text()
        yield _left_out(len(findings) - FINDINGS_SHOWN, "finding")

    by_outcome: ByOutcome = {outcome: [] for outcome in Outcome}
    for result in run.results:
        by_outcome[outcome_of(result)].append(result)
    known = Counter(result.known for result in by_outcome[Outcome.KNOWN])
    yield from reason_lines("Known failures", known, KNOWN_REASONS_SHOWN)
    lacking = Counter(first_line(result.message) for result in by_outcome[Outcome.UNSUPPORTED] if result.failure)
    yield from reason_lines("Unsupported, so not tested", lacking)
    yield from _count_lines(run)
    yield from _toolchain_differences(run)

    yield Text()
    if len(run.toolchains) > 1:
        yield from _backend_table(run, by_outcome)
    yield from _run_errors(run, by_outcome)
    words = f"; {_words_compared(run)}" if counts_words else ""
    yield line(*_tally(by_outcome), f" in {run.seconds:.1f} s{words}")


def _group_lines(number: int, group: list[Result]) -> Iterator[Text]:
    first, *others = group
    # A cause that starts with the case's id would only repeat the line below it.
    if first.failure and first.failure.blame and not first.surprise and not first.cause.startswith(first.id):
        yield _finding_title(number, first.cause, counted(len(group), "result"))
    yield from result_lines(first)
    names = [f"{result.id} on {result.backend}" for result in others[:OTHERS_SHOWN]]
    if len(others) > OTHERS_SHOWN:
        names.append(f"and {len(others) - OTHERS_SHOWN:,} more")
    label = "Also: "
    for name in names:
        yield line((label, "bold"), (name, "dim"), indent=2)
        label = " " * len(label)


def _count_lines(run: Run) -> Iterator[Text]:
    results = [result for result in run.results if result.counts]
    if not results:
        return
    is_summed = len(results) > COUNTED_ONE_BY_ONE
    groups = defaultdict(list)
    for result in results:
        name = without_axes(result.id) if is_summed else f"{result.id} on {result.backend}"
        groups[name].append(result.counts)
    yield Text()
    title = "Counts, summed over each matrix; `--html` and `--json` have each case's" if is_summed else "Counts"
    yield line((title, "bold"))
    for text in aligned([[name, _summed(counts)] for name, counts in groups.items()]):
        yield line(text, indent=2)


def _summed(all_counts: list[dict[str, int]]) -> str:
    """A large total must not hide that most results counted nothing."""
    parts = []
    for name in dict.fromkeys(name for counts in all_counts for name in counts):
        numbers = [counts[name] for counts in all_counts if name in counts]
        part = f"{name}: {sum(numbers):,}"
        if any(numbers) and not all(numbers):
            part += f" (none in {numbers.count(0):,} of {len(numbers):,})"
        parts.append(part)
    return ", ".join(parts)


def _toolchain_differences(run: Run) -> Iterator[Text]:
    """Where a run had several toolchains for one backend: the cases on which they differ."""
    labels = [label for label in run.toolchains if backend_family(label) != label]
    by_case: dict[str, dict[str, str]] = defaultdict(dict)
    for result in run.results:
        if result.backend in labels:
            by_case[result.id][result.backend] = result.status
    rows = []
    for case_id, statuses in by_case.items():
        if _differ_within_a_family(statuses):
            rows.append([case_id, *(statuses.get(label, "") for label in labels)])
    if rows:
        yield Text()
        yield line(("Where the toolchains differ", "bold"))
        yield from columns([["", *labels], *rows])


def _differ_within_a_family(statuses: dict[str, str]) -> bool:
    by_family = defaultdict(set)
    for label, status in statuses.items():
        by_family[backend_family(label)].add(status)
    return any(len(seen) > 1 for seen in by_family.values())


def _backend_table(run: Run, by_outcome: ByOutcome) -> list[Text]:
    outcomes = [outcome for outcome in reversed(Outcome) if by_outcome[outcome]]
    counts = {outcome: Counter(result.backend for result in by_outcome[outcome]) for outcome in outcomes}
    rows = [["", *outcomes]]
    for backend in run.toolchains:
        rows.append([backend, *(f"{counts[outcome][backend]:,}" for outcome in outcomes)])
    return columns(rows, indent=0)


def _run_errors(run: Run, by_outcome: ByOutcome) -> Iterator[Text]:
    idle = run.idle_backends()
    if idle and not by_outcome[Outcome.REFUSED]:  # a refusal is shown above, with a better fix
        yield from error_lines(f"{', '.join(idle)} compared nothing", "select cases that it supports.")
    if not run.complete:
        yield from error_lines("the run was interrupted, so these results are incomplete", "run it again to the end.")
    elif not run.results:
        yield from error_lines("this shard has no cases", "use fewer shards.")


def _tally(by_outcome: ByOutcome) -> list[Part]:
    parts: list[Part] = []
    for outcome, results in by_outcome.items():
        if not results:
            continue
        if parts:
            parts.append(", ")
        parts.append((f"{len(results):,} {outcome}", STYLES[outcome]))
    return parts or ["no results"]


def _words_compared(run: Run) -> str:
    compared = sum(result.words_compared for result in run.results)
    skipped = [f"{count:,} {reason}" for reason, count in skipped_words(run.results).items()]
    return "; ".join([f"{counted(compared, 'word')} compared", *skipped])


# A campaign


def campaign_lines(campaign: Campaign) -> Iterator[Text]:
    causes = campaign.causes()
    new = [group for group in causes if not group[0].known_from]
    for number, group in enumerate(new[:FINDINGS_SHOWN], 1):
        yield Text()
        yield _finding_title(number, group[0].result.cause, counted(_failures(group), "program"))
        yield from finding_lines(group[0])
    yield Text()
    if len(new) > FINDINGS_SHOWN:
        yield _left_out(len(new) - FINDINGS_SHOWN, "cause")
    for group in causes[len(new) :][:FINDINGS_SHOWN]:
        known = f"known from {group[0].known_from}: "
        yield line((known, "yellow"), f"{group[0].result.cause}, {counted(_failures(group), 'program')}")
    for reason, count in list(campaign.discards.items())[:FINDINGS_SHOWN]:
        yield line((f"{count:,} discarded: ", "yellow"), reason)
    if not campaign.complete:
        yield line((why_unfinished(campaign), "yellow"))
    elif not campaign.programs:
        yield from error_lines("no program was checked", "allow more `--time`, or exclude less.")
    if causes:
        found = f"{counted(len(campaign.findings), 'finding')} with {counted(len(causes), 'likely cause')}"
        if len(new) < len(causes):
            found += f", {len(new):,} of them new"
        if repeats := sum(finding.repeats for finding in campaign.findings):
            found += f", and {counted(repeats, 'repeat')},"
        yield line((found, "bold red"), f" in {_effort(campaign)}")
    else:
        yield line(("no findings", "green"), f" in {_effort(campaign)}")


def _failures(group: list[Finding]) -> int:
    return sum(1 + finding.repeats for finding in group)


def finding_lines(finding: Finding) -> Iterator[Text]:
    if finding.reduced and finding.result.failure:
        yield line(finding.result.failure.source.rstrip(), indent=4)
    yield from result_lines(finding.result)
    if finding.reproducer:
        yield line(("Reproducer: ", "bold"), shlex.join(["sh", finding.reproducer]), indent=2)


def _effort(campaign: Campaign) -> str:
    text = counted(campaign.programs, "program")
    if campaign.discarded:
        text += f", {campaign.discarded:,} discarded"
    text += f", seed {campaign.seed}, {campaign.seconds:.1f} s"
    if campaign.seconds:
        text += f" ({campaign.programs / campaign.seconds:,.0f} a second)"
    return text
