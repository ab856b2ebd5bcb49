program: |
  @kernel(workgroup=1)
  def main(xs: InOut[u8]):
      xs[0] = xs[1] << xs[2]
lanes: 1
args:
  xs: {fill: 9, count: 4097}
