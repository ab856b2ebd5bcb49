format: 1
known:
  - id: cases/remainder[type=i64]
    reason: reported to the vendor
  - id: cases/sum
    reason: fixed since
  - id: cases/remainder[type=i32]
    digest: 0123456789ab
    reason: other wrong values
