"""Exit codes and saved results of `lanediff run`."""

import json

import pytest

CPU = ("--backend", "cpu")
FAULT = ("--fault", "lost-update")
UNKNOWN_INSTRUCTION = """
    .version 8.0
    .target sm_75
    .address_size 64
    .visible .entry tick(.param .u64 out) {
        .reg .u32 %r;
        .reg .u64 %rd;
        ld.param.u64 %rd, [out];
        mov.u32 %r, 0;
        brkpt;
        st.global.u32 [%rd], %r;
        ret;
    }
"""


def test_a_pass_exits_0_and_says_what_ran(lanediff, counter):
    done = lanediff("run", counter, *CPU)
    assert (done.code, done.out, done.err) == (0, "cpu  PTX interpreter\n\n1 passed in _ s; 1 word compared\n", "")


def test_an_invalid_case_exits_2_and_a_divergence_outranks_it(lanediff, counter, examples):
    both = ("run", counter, examples / "racy.yaml", *CPU)
    invalid, diverged = lanediff(*both), lanediff(*both, *FAULT)
    assert (invalid.code, diverged.code) == (2, 1)
    assert "1 refused, 1 passed" in invalid.out
    assert "INVALID racy/missing-barrier" in diverged.out and "DIVERGED case/count" in diverged.out


def test_the_reference_backend_only_validates(lanediff, counter):
    assert lanediff("run", counter, "--backend", "reference").code == 0
    counter.write_text(counter.read_text() + "expect: {total: [16]}\n")
    done = lanediff("run", counter, "--backend", "reference")
    assert done.code == 2
    assert "total[0] is 0x0000000f (15), not 0x00000010 (16)" in done.out


def test_an_empty_shard_is_not_a_pass(lanediff, counter):
    runs = sorted((lanediff("run", counter, *CPU, "--shard", f"{n}/2") for n in (1, 2)), key=lambda done: done.code)
    assert [done.code for done in runs] == [0, 2]
    assert "this shard has no cases" in runs[1].out


def test_an_unsupported_own_kernel_exits_2_even_beside_a_pass(cli, write, counter):
    write(UNKNOWN_INSTRUCTION, "tick.ptx")
    write("{cuda: {file: tick.ptx, entry: tick, workgroup: 1}, lanes: 1, args: {out: {type: u32, count: 1}}}", "t.yaml")
    done = cli("run", counter, "t.yaml", *CPU)
    assert done.returncode == 2
    assert "UNSUPPORTED t on cpu" in done.stdout and "brkpt" in done.stdout and "1 passed" in done.stdout


def test_a_backend_that_compared_nothing_exits_2(cli, write, counter):
    write(
        """
        from lanediff import Support

        class Nothing:
            support = Support(operations=frozenset())
            describe = dict
        """,
        "nothing.py",
    )
    done = cli("run", counter, *CPU, "--backend", "nothing:Nothing")
    assert done.returncode == 2
    assert "error: nothing:Nothing compared nothing\nFix: " in done.stdout


def test_json_has_every_result_in_the_order_of_the_cases(lanediff, counter, examples, tmp_path):
    backends = (*CPU, "--backend", "reference")
    assert lanediff("run", examples / "racy.yaml", counter, *backends, *FAULT, "--json", "new/out.json").code == 1
    report = json.loads((tmp_path / "new" / "out.json").read_text())
    assert (report["format"], report["complete"], report["fault"]) == (1, True, "lost-update")
    assert [(x["id"], x["backend"], x["status"]) for x in report["results"]] == [
        ("racy/missing-barrier", "cpu", "invalid"),
        ("racy/missing-barrier", "reference", "invalid"),
        ("case/count", "cpu", "diverged"),
        ("case/count", "reference", "pass"),
    ]
    [word] = report["results"][2]["failure"]["diffs"][0]["words"]
    assert (word["expected"], word["actual"]) == ("0x0000000f", "0x00000008")


def test_workers_give_the_results_that_one_process_gives(cli, lanediff, counter, examples, tmp_path):
    def results():
        report = json.loads((tmp_path / "out.json").read_text())
        return [(x["id"], x["status"], x["words_compared"], x["failure"]["diffs"]) for x in report["results"]]

    options, apart = (*CPU, *FAULT, "--json", "out.json"), []
    for file in (counter, examples / "bucketed.yaml"):
        lanediff("run", file, *options)
        apart += results()
    assert cli("run", counter, examples / "bucketed.yaml", *options, "--jobs", 2).returncode == 1
    assert len(apart) == 5 and results() == apart


def test_without_a_gpu_the_default_is_an_error(cli, counter, tmp_path):
    done = cli("run", counter, "--json", "out.json")
    error, fix = done.stdout.splitlines()
    assert done.returncode == 2
    assert error.startswith("error: ") and fix.startswith("Fix: ") and "--backend cpu" in fix
    assert not (tmp_path / "out.json").exists()


def test_without_a_gpu_auto_says_that_it_chose_cpu(cli, counter):
    done = cli("run", counter, "--backend", "auto")
    assert done.returncode == 0
    assert "`auto` chose `cpu`: " in done.stdout and "1 passed" in done.stdout


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("frobnicate", "frobnicate"),
        ("run --bakend cpu", "--bakend"),
        ("run case.yaml --backend", "--backend"),
        ("run case.yaml --jobs 0", "--jobs"),
        ("run case.yaml --repeat many", "--repeat"),
        ("run case.yaml --timeout -1", "--timeout"),
        ("run case.yaml --device -1", "--device"),
        ("run case.yaml --shard 0/2", "not a shard"),
        ("run case.yaml --shard 3/2", "not a shard"),
        ("run case.yaml --fault lost-updat", "did you mean `lost-update`?"),
        ("run case.yaml --expectations missing.yaml", "missing.yaml"),
        ("run case.yaml --backend cpu --ptxas ptxas", "add `--backend ptx-O3`"),
        ("run case.yaml --backend cpu --nvrtc one.so --nvrtc two.so", "add `--backend nvrtc`"),
        ("run case.yaml --backend ptx-O3 --ptxas ./case.yaml", "not a program"),
        ("run case.yaml --json .", "cannot write"),
        ("run case.yaml --html case.yaml/report.html", "cannot write"),
        ("run case.yaml --json out --junit ./out", "give each its own file"),
        (f"run case.yaml --write-expectations {'x' * 300}", "too long"),
        ("run missing.yaml", "there is no file"),
        ("run atomic", "did you mean `atomics`?"),
        ("run case.yaml case/cou", "selects no case"),
        ("run empty", "selects no case"),
        ("run blank.yaml", "there are no cases"),
        ("run binary.yaml", "binary.yaml"),
        ("run misspelt.yaml", "misspelt.yaml:6"),
        ("list --shard 1", "not a shard"),
        ("show", "Missing argument"),
        ("show atomics/reduce", "add the id of one"),
        ("show case.yaml --ptx --target sm_1", "not a supported target"),
        ("show case.yaml --ptx --cuda", "give only one"),
        ("show case.yaml --backend cuda", "name one backend"),
        ("show case.yaml --backend cpu --target sm_1", "not a supported target"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input_exits_2_with_a_fix_before_anything_runs(lanediff, write, counter, tmp_path, args, said):
    (tmp_path / "empty").mkdir()
    (tmp_path / "binary.yaml").write_bytes(b"\xff\x00\x80")
    write("# nothing yet\n", "blank.yaml")
    write(counter.read_text().replace("lanes:", "lane:"), "misspelt.yaml")
    done = lanediff(*args.split())
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("error: ") and "\nFix: " in done.err and said in done.err


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--backend ptx-03", "did you mean `ptx-O3`?"),
        ("--backend cpu --nvrtc missing.so", "cannot load"),
    ],
)
def test_what_cannot_start_is_an_error_though_cpu_could_run(cli, counter, options, said):
    done = cli("run", counter, *CPU, *options.split())
    assert done.returncode == 2
    assert said in done.stdout and "passed" not in done.stdout
