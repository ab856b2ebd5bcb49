# One solve uploads the seed, runs a window with no round trip, and reads the result and the window's flag.
name: chain-5
template: closure.py.j2
inputs: {python: graphs.py:chain, with: {nodes: 5}}
args:
  seed: {count: 1}
  reached: {count: 1}
  frontier: {count: 1}
  found: {count: 1}
  changed: [0]
steps:
  - upload: {seed: [1]}
  - {launch: start, lanes: 1}
  - repeat: 16
    until_clear: changed
    steps:
      - {launch: expand, lanes: 5}
      - {launch: merge, lanes: 1}
  - read: {reached: {expect: [0b11111]}}
model: graphs.py:closure
budget:
  readback_bytes: 8
  sync_points: "< 16"
  param_upload_bytes: "< 4 * kernel_launches"
---
name: chain-65
template: closure.py.j2
inputs: {python: graphs.py:chain, with: {nodes: 65}}
args:
  seed: {count: 3}
  reached: {count: 3}
  frontier: {count: 3}
  found: {count: 3}
  changed: [0]
steps:
  - upload: {seed: [1, 0, 0]}
  - {launch: start, lanes: 3}
  - repeat: 128
    until_clear: changed
    steps:
      - {launch: expand, lanes: 65}
      - {launch: merge, lanes: 3}
  - read: {reached: {expect: [0xffffffff, 0xffffffff, 0x00000001]}}
model: graphs.py:closure
budget:
  readback_bytes: 16
  sync_points: "<= 2"
