"""A slip in what a plug-in says of itself must not excuse anything."""

import numpy as np
import pytest

from lanediff import Accuracy, Edge, Op, Support, Type, Unavailable, steps
from lanediff.backends.plugin_claims import checked_support, gist_of, kept_counts
from lanediff.backends.plugins import reported
from lanediff.diagnosis.digests import errors_digest
from lanediff.reference.errors import Crash


@pytest.mark.parametrize(
    ("support", "said"),
    [
        ({"types": ["u32"]}, "is a dict"),
        (Support(edges={"wide_shift"}), "'wide_shift' is not a valid Edge"),
        (Support(liberties={"fuse"}), "'fuse' is not a valid Liberty"),
        (Support(gaps={(Type.U64, Op.DIV)}), "not a valid Op"),
        (Support(accuracies={Accuracy(Op.DIV, ulps=float("nan"))}), "negative or NaN"),
    ],
)
def test_a_support_that_cannot_be_read_is_refused(support, said):
    with pytest.raises(Unavailable, match=said):
        checked_support(support)


def test_the_fields_of_a_support_may_be_any_collections():
    exact = Support(types=frozenset({Type.U32}))
    assert {checked_support(Support(types=[Type.U32], edges=set(Edge)))} == {exact}


def test_a_counter_that_stays_at_zero_in_spite_of_its_work_is_not_kept():
    work = [steps.Launch(None, (1, 1, 1), []), steps.Read(None, 0, np.zeros(4, np.uint8)), steps.Wait()]
    assert kept_counts(steps.zero_counts(), work) == {"upload_bytes": 0, "param_upload_bytes": 0}
    counts = {"kernel_launches": 1, "sync_points": 0, "live_allocations": 0}
    assert kept_counts(counts, work[:1]) == counts


@pytest.mark.parametrize(
    ("reason", "gist"),
    [
        ("can't allocate register r12 in kernel3", "can't allocate register"),
        ("unknown variable `total`", "unknown variable"),
        ("cannot open /tmp/abc/x.s", "cannot open"),
        ("\nValidation Error\n\n  let a = b;", "Validation Error"),
    ],
)
def test_the_gist_of_a_reason_has_no_names_or_numbers(reason, gist):
    assert gist_of(reason) == gist


def test_exceptions_of_one_class_have_a_digest_for_each_reason():
    def digest(reason):
        with pytest.raises(Crash) as caught, reported(Crash, "it failed", "mend it."):
            raise RuntimeError(reason)
        return errors_digest([caught.value])

    assert digest("out of registers at 12") == digest("out of registers at 40") != digest("heap is corrupt")
