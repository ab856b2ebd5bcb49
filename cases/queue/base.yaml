# Five hubs race for two slots. Node 0 is queued twice, and 2147 is out of range.
template: split.py.j2
inputs: rows.py:skewed
args:
  queue: {count: 10}
  queue_len: [10]
  high_queue: {fill: 0xffffffff, count: 2}
  high_len: [0]
  threshold: 64
  allow_mask: 0b0101
steps:
  - upload: {queue: [0, 7, 1024, 2147, 511, 1536, 31, 0, 1023, 2047]}
  - {launch: low_rows, lanes: 10}
  - {launch: high_rows, lanes: 64}
  - read:
      frontier: {start: 0, count: 64, expect: {start: 0, value: [0xdd56e5d5, 0x74bd55ea, 0xb9754f97, 0x557ab755]}}
      high_len: {expect: [5]}
model: rows.py:expanded
compare:
  high_queue: rows.py:any_hubs
  high_len: rows.py:overflowed
  frontier: {python: rows.py:fingerprint, with: {bits: 1300, crc32: 0xa765cf3e}}
budget: {upload_bytes: 40, readback_bytes: 260, sync_points: 1, kernel_launches: 2}
