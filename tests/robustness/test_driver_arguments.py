"""What the CUDA driver is given for a launch that has every kind of argument. It needs no GPU."""

import pytest

PTX = """
    .version 8.0
    .target sm_90
    .address_size 64
    .const .b8 word[4];
    .visible .entry main(.param .u64 out, .param .u32 action, .param .align 64 .b8 map[128]) { ret; }
"""
CASE = """
    cuda: {file: own.ptx, entry: main, workgroup: 1, shared_bytes: 65536, cluster: [1, 2], cooperative: true}
    groups: [1, 4]
    args:
      out: {type: u32, value: [0]}
      action: {type: u32, value: 0}
      map: {tensor_map: matrix, extents: [16, 3], box: [8, 2], steps: [1, 2], swizzle: 64, outside: nan}
      matrix: {type: bf16, fill: 1, count: 48}
      word: {type: u8, value: [104, 105]}
"""


@pytest.mark.full
@pytest.mark.parametrize("backend", ["ptx-jit", pytest.param("ptx-O3", marks=pytest.mark.toolchain)])
def test_the_driver_gets_the_attributes_the_map_and_the_variable(fake, write, backend):
    write(PTX, "own.ptx")
    write(CASE)
    assert fake.run("--backend", backend) == 0, fake.output
    assert [" ".join(words) for _, _, *words in fake.log("launches.log")] == [
        "attribute 2 1 0 0",
        "attribute 4 1 2 1",
        "shape 1 4 1 65536",
        "map 9 2 3 32 8 2 2 1",
        "hi",
    ]


def test_a_large_buffer_is_never_copied_whole(fake, write):
    """Every kernel of the fake driver numbers the words at its first argument, so this one is judged by nothing."""
    write(PTX.replace(", .param .align 64 .b8 map[128]", ""), "own.ptx")
    write("""
        cuda: {file: own.ptx, entry: main, workgroup: 1}
        lanes: 1
        args:
          out: {type: u32, fill: 7, count: 1073741824, parts: [{start: 1000000000, value: [5]}]}
          action: {type: u32, value: 0}
        compare: none
    """)
    assert fake.run("--backend", "ptx-jit", FAKE_MEMORY=1 << 33) == 0, fake.output
    [result] = fake.report["results"]
    assert result["telemetry"]["harness_bytes"] < 1 << 22
    assert result["telemetry"]["kernel_launches"] == 1
