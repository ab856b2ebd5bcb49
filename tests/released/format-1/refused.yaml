name: race
cuda: {file: own.ptx, entry: racing, workgroup: 4}
lanes: 4
args:
  out: {type: u32, count: 1}
---
name: unsupported
cuda: {file: own.ptx, entry: profiled, workgroup: 4}
lanes: 4
args:
  out: {type: u32, count: 1}
