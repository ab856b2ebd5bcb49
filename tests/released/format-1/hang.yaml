program: |
  @kernel(workgroup=1)
  def main(xs: In[i32], out: Out[i32]):
      trips = i32(0)
      while xs[0] % 5 >= 0:
          trips += 1
      out[0] = trips
lanes: 1
args:
  xs: [-7]
  out: {count: 1}
