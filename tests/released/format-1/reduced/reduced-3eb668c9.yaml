# Diverged on cpu: PTX interpreter.
# xs[0] was 0x00 (0), not 0x02 (2).
program: |
  @kernel(workgroup=1)
  def main(xs: InOut[u8]):
      xs[0] = u8(1) << xs[0]
lanes: 1
args:
  xs: {fill: 9, count: 4097}
expect:
  xs: {file: reduced-3eb668c9.xs.expected.npy}
