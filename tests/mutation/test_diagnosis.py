import pytest

import lanediff


def first_finding(*selectors, fault, backend="cpu"):
    findings = lanediff.run(*selectors, backend=backend, fault=fault, jobs=1).findings()
    return findings, findings[0][0].failure


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("fault", "selector", "title"),
    [
        ("remainder-unsigned", "ops/widened", "`%` on signed integers (emitter)"),
        ("loop-loses-trip", "control/loops", "nested loops (emitter)"),
        (
            "atomic-returns-new",
            "atomics/single_writer atomics/reduce atomics/overlap control/branches",
            "the value that an atomic returns (emitter)",
        ),
    ],
)
def test_one_broken_operation_reads_as_one_finding_that_names_it(fault, selector, title):
    findings, failure = first_finding(*selector.split(), fault=fault)
    assert (len(findings), failure.cause) == (1, title)
    assert len(findings[0]) > 1 and failure.blame.steady and fault not in failure.message + failure.cause


def case(write, body, out="u32", xs="{iota: 1, count: 128}", source="u32"):
    return write(f"""
        program: |
          @kernel(workgroup=64)
          def main(xs: In[{source}], out: Out[{out}]):
              i = global_id.x
              x = xs[i]
              {body}
        lanes: 128
        args: {{xs: {xs}, out: {{count: 128}}}}
    """)


@pytest.mark.parametrize(
    ("fault", "program", "pattern", "advice"),
    [
        ("reduction-only-in-lane-0", ["out[i] = warp_sum(x)"], "only one lane in each warp is right", "all its lanes"),
        (
            "widening-fills-zeros",
            ["out[i] = i64(x)", "i64", "{iota: -64, count: 128}", "i32"],
            "the sign is lost",
            "unsigned",
        ),
        (
            "subnormals-flushed",
            ["out[i] = x / 2.0", "f32", "{fill: 2e-38, count: 128}", "f32"],
            "subnormals became zero",
            "ftz",
        ),
        (
            "min-returns-nan",
            ["out[i] = min(x, 1.0)", "f32", "{fill: nan, count: 128}", "f32"],
            "a NaN is gained or lost in each",
            "ordinary",
        ),
        ("return-dropped", ["if x > 9: return\n              out[i] = x"], "no lane should write them", "`return`"),
        (
            "loop-loses-trip",
            ["for j in range(1):\n                  for k in range(1): out[i] = x"],
            "they were never written",
            "skipped",
        ),
        (
            "self-division-folded",
            ["out[i] = x / x", "u32", "{value: [" + "1, " * 120 + "0, " * 8 + "]}"],
            "only the tail is wrong",
            "partial",
        ),
    ],
)
def test_the_pattern_of_wrong_lanes_shapes_the_fix(write, fault, program, pattern, advice):
    _, failure = first_finding(case(write, *program), fault=fault)
    assert failure.diffs[0].pattern == pattern and advice in failure.fix


@pytest.mark.gpu
def test_real_miscompiles_are_blamed_on_the_optimiser_with_its_version(examples):
    run = lanediff.run(examples / "miscompiles.yaml", backend="ptx-O3")
    version, blames = run.toolchains["ptx-O3"].version, [x.failure.blame for x in run.results if x.failure]
    if version not in ("13.0.88", "13.5.79"):
        pytest.skip(f"these have not been tried on {version}")
    assert blames and {(blame.stage, blame.tool, blame.steady) for blame in blames} == {
        ("optimiser", f"nvJitLink {version}", True)
    }
    assert lanediff.run(examples / "miscompiles.yaml", backend="ptx-O0").exit_code == 0


@pytest.mark.toolchain
def test_a_difference_that_a_flag_causes_is_blamed_on_the_flag(cli, write):
    path = case(write, "out[i] = x / 2.0", "f32", "{fill: 2e-38, count: 128}", "f32")
    done = cli("run", path, "--backend", "nvrtc-cpu", "--nvrtc-flag=--ftz=true")
    assert done.returncode == 1 and "Blame: flags (--ftz=true), steady" in done.stdout
