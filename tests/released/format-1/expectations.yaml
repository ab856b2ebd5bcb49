format: 1
known:
- id: cases/remainder[type=i16]
  backend: cpu
  status: diverged
  digest: c109ea9e55df
  reason: '`%` on signed integers with a literal (emitter)'
- id: cases/remainder[type=i32]
  backend: cpu
  status: diverged
  digest: eb11488c82c4
  reason: '`%` on signed integers with a literal (emitter)'
- id: cases/remainder[type=i64]
  backend: cpu
  status: diverged
  digest: 89558e331c52
  reason: '`%` on signed integers with a literal (emitter)'
- id: cases/stray
  backend: cpu
  status: diverged
  reason: '`%` on signed integers with a literal (emitter)'
- id: own/wrong-value
  backend: cpu
  status: diverged
  digest: e4785c0a4c44
  reason: own/wrong-value (kernel)
