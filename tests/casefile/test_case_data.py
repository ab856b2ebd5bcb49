"""Each way to describe a buffer."""

import hashlib

import numpy as np
import pytest
from casefile_kit import contents, holding, refusal

import lanediff
from lanediff.generators.noise import CHUNK
from lanediff.reference.types import ALL_TYPES, HALVES


@pytest.mark.parametrize(
    ("kind", "description", "wanted"),
    [
        ("u32", "[1, 0XFF, 1_000, 0b101, 0o17, 1e3, +4, '7', 00]", [1, 255, 1000, 5, 15, 1000, 4, 7, 0]),
        ("i8", "{value: [0xff, -0x10, -128], type: i8, count: 3}", [-1, -16, -128]),
        ("u64", "[18446744073709551615, 9007199254740993.0]", [2**64 - 1, 2**53 + 1]),
        ("f64", "[1e-3, .5, 5., -0.0, -0]", [1e-3, 0.5, 5.0, -0.0, -0.0]),
        ("f64", "[nan, -.INF, 0x3ff0000000000000]", [np.nan, -np.inf, 1.0]),
        ("f32", "[1.00000005960464477539062500001, 0x1]", [1 + 2.0**-23, 2.0**-149]),
        ("bool", "[true, False, 1, 0]", [1, 0, 1, 0]),
        ("u32", "[]", []),
        ("u32", "{fill: [1, 2], count: 5}", [1, 2, 1, 2, 1]),
        ("u32", "{iota: 5, count: 3}", [5, 6, 7]),
        ("i8", "{iota: 127, step: -127, count: 3}", [127, 0, -127]),
        ("f32", "{iota: -1, step: 0.5, count: 3}", [-1.0, -0.5, 0.0]),
        ("u32", '"{{ range(3) | list }}"', [0, 1, 2]),
        ("u32", "\"{{ {'fill': 2 ** 3, 'count': 2} }}\"", [8, 8]),
        ("f32", '["{{ one }}", "{{ one + 0 }}"]\nlet: {one: 0x3f800000}', [1.0, 1065353216.0]),
        ("u32", '["{{ b }}", "{{ a }}{{ b }}"]\nlet: {a: 3, b: "{{ a * width(\'u8\') }}"}', [24, 324]),
        ("u32", "{<<: {fill: 1, count: 2}, fill: 9}", [9, 9]),
    ],
)  # fmt: skip
def test_contents(write, kind, description, wanted):
    assert repr(contents(write(holding(description, kind))).tolist()) == repr(wanted)


def split_mix(seed, count):
    def mixed(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    return [mixed((mixed(seed) + step * 0x9E3779B97F4A7C15) % 2**64) for step in range(1, count + 1)]


def test_random_words_are_split_mix_64(write):
    assert split_mix(0, 1) == [0xE220A8397B1DCDAF]
    assert contents(write(holding("{random: 7, count: 9}", "u64"))).tolist() == split_mix(7, 9)


def test_random_and_boundary_data_never_change(write):
    """Stored case files have answers that depend on these bytes."""
    digest = hashlib.sha256()
    for kind in (kind for kind in ALL_TYPES if kind not in HALVES):  # the types of the first release
        options = ["", ", range: [0, 1]", *[", bits: any", ", bits: finite"] * kind.is_float]
        for description in ("{boundary: 0}", *(f"{{random: 7, count: 999{option}}}" for option in options)):
            digest.update(contents(write(holding(description, kind))).tobytes())
    assert digest.hexdigest()[:16] == "70d82e7c281c19d0"


def test_random_data_keeps_to_what_was_asked(write):
    def drawn(kind, options=""):
        return contents(write(holding(f"{{random: 1, count: 4000, {options}}}", kind)))

    assert set(drawn("i8", "range: [-2, 1]").tolist()) == {-2, -1, 0, 1}
    assert len(set(drawn("i8").tolist())) == 256
    assert 0.99 < abs(drawn("f32")).max() <= 1
    assert np.isfinite(drawn("f64", "range: [-1.7e308, 1.7e308]")).all()
    assert 1e30 < abs(drawn("f32", "bits: finite")).max() < np.inf
    assert np.isnan(drawn("f32", "bits: any")).any()
    long = lanediff.random_values("u32", 1, CHUNK + 4000)
    assert long[:4000].tolist() == drawn("u32").tolist() != long[CHUNK:].tolist()


def test_boundary_operands_make_the_whole_cross_product(write):
    first, second = (contents(write(holding(f"{{boundary: {k}, of: 2}}", "i64"))).tolist() for k in (0, 1))
    values = lanediff.boundary_values("i64").tolist()
    assert len(set(values)) == 32
    assert sorted(zip(first, second, strict=True)) == sorted((a, b) for a in values for b in values)


@pytest.mark.parametrize(
    ("array", "wanted"),
    [
        (np.asfortranarray([[1, 2], [3, 4]], ">i8"), [1, 2, 3, 4]),
        (np.array([2.0]), [2]),
        (np.array([], np.uint32), []),
        (np.array([-1]), "does not fit u32"),
        (np.array([0.5]), "does not fit u32"),
        (np.array([np.nan]), "does not fit u32"),
        (np.array(["1"]), "not numbers"),
        (np.array([{}]), "numpy.save"),
    ],
)
def test_saved_arrays(write, tmp_path, array, wanted):
    np.save(tmp_path / "x.npy", array)
    path = write(holding("{file: x.npy}"))
    assert wanted in str(refusal(path)) if isinstance(wanted, str) else contents(path).tolist() == wanted


def test_a_damaged_array_is_refused(write, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(9))
    whole, path = (tmp_path / "x.npy").read_bytes(), write(holding("{file: x.npy}"))
    for damaged in (b"", whole[:30], whole[:-1], whole.replace(b"}", b" "), whole.replace(b"(9,), ", b"(-9,),")):
        (tmp_path / "x.npy").write_bytes(damaged)
        assert refusal(path).where == f"{path}:7"
