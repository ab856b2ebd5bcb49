name: wrong-value
cuda: {file: own.ptx, entry: doubled, workgroup: 4}
program: |
  @kernel(workgroup=4)
  def main(out: Out[u32]):
      out[global_id.x] = global_id.x * global_id.x
lanes: 4
args:
  out: {type: u32, count: 4}
