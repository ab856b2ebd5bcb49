# Toolchain bugs, with the versions on which they were seen. A ptx-jit version is the driver's. On any other toolchain,
# a failure with the same digest is inferred to be the same bug, unless its compiler is as new as `fixed`.
format: 1
known:
  - id: toolchain/instructions/merge-of-high-half
    reason: "`d.h1` gets the high half of a video instruction's result"
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.3.33
    digest: dc7e967d0bf0
  - id: toolchain/instructions/saturated-merge-of-negative
    reason: A negative result of a video instruction saturates to the highest value of a part
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 01654fc2e769
  - id: toolchain/instructions/saturated-merge-of-shift
    reason: A video shift does not saturate to a part
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: c196ef9878ae
  - id: toolchain/instructions/saturation-without-carry
    reason: An unsigned video sum wraps before it saturates
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: efb1e4e0c7f1
  - id: toolchain/instructions/second-minimum-signed
    reason: A video result is taken as signed in the second operation
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: c6765f3b86e6
  - id: toolchain/instructions/comparison-minimum-signed
    reason: The third operand of `vset` is taken as signed
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 01acb6393c04
  - id: toolchain/instructions/video-product-signed
    reason: Unsigned operands of `vmad` are taken as signed
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: c196ef9878ae
  - id: toolchain/instructions/short-shift-by-large-literal
    reason: A 16-bit shift keeps only the low half of a literal count
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 6e1f60f3cd5e
  - id: toolchain/instructions/half-of-subnormal-unflushed
    reason: A conversion to f16 ignores `.ftz`
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: efb1e4e0c7f1
  - id: toolchain/instructions/tf32-of-nan
    reason: A conversion to tf32 turns a NaN into a number
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: c196ef9878ae
  - id:
      - toolchain/instructions/high-product-after-known-carry
      - isa/forms[opcode=madc,types=s64,operands=literals]
      - isa/forms[opcode=madc,types=u64,operands=literals]
    reason: A 64-bit `madc.hi` loses its product after a 32-bit sum that is known not to carry
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: [2b5b13884a41, 3b0c5ec871ab, 6e47bcea9cc5]
  - id:
      - toolchain/instructions/quotient-of-subnormal-literals
      - isa/forms[opcode=div,types=f32,operands=literals]
    reason: An approximate division of literals flushes only the divisor
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: [c196ef9878ae, 12c8074bebd2]
  - id:
      - toolchain/instructions/selection-by-highest-literal
      - isa/forms[opcode=slct,types=s32.s32,operands=literals]
    reason: "`slct` takes an integer literal whose bits are a NaN as negative"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: [f9f9ccc5dd13, a9e1a7d6b90b]
  - id:
      - toolchain/instructions/merge-of-high-half
      - toolchain/instructions/saturated-merge-of-negative
      - toolchain/instructions/saturated-merge-of-shift
      - toolchain/instructions/saturation-without-carry
      - toolchain/instructions/second-minimum-signed
      - toolchain/instructions/comparison-minimum-signed
      - toolchain/instructions/video-product-signed
      - toolchain/instructions/short-shift-by-large-literal
      - toolchain/instructions/half-of-subnormal-unflushed
      - toolchain/instructions/tf32-of-nan
      - toolchain/instructions/high-product-after-known-carry
      - isa/forms[opcode=madc,types=s64,operands=literals]
      - isa/forms[opcode=madc,types=u64,operands=literals]
      - toolchain/instructions/quotient-of-subnormal-literals
      - isa/forms[opcode=div,types=f32,operands=literals]
      - toolchain/instructions/selection-by-highest-literal
      - isa/forms[opcode=slct,types=s32.s32,operands=literals]
    reason: The `nvrtc` backend hands PTX to nvJitLink, with its bugs of single instructions
    backend: nvrtc
    version: []  # NVRTC's does not tell nvJitLink's, so these are always inferred
    digest: [dc7e967d0bf0, 01654fc2e769, c196ef9878ae, efb1e4e0c7f1, c6765f3b86e6, 01acb6393c04, 6e1f60f3cd5e,
             2b5b13884a41, 3b0c5ec871ab, 6e47bcea9cc5, 12c8074bebd2, f9f9ccc5dd13, a9e1a7d6b90b]
  - id: toolchain/floats/negative-zero-selected
    reason: "`selp.f32` of the literals -0 and -1 gives +0"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 74ec7cfa2aa3
  - id: toolchain/floats/abs-of-selected-zero
    reason: "`abs.f32` of a selected -0 keeps the sign"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: bac169c7fd62
  - id: toolchain/floats/selected-nan-changed
    reason: "`setp` and `selp` become a `min`, which changes the bits of a NaN"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: f3523d59ec32
  - id: toolchain/floats/clamp-of-nan
    reason: "`max(-0, min(1, x))` of f64 gives 0 for a NaN"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: a7a257fc22a6
  - id: toolchain/floats/sign-before-xorsign
    reason: "`max.xorsign.abs` takes the signs from before an `abs`"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 256ff3207496
  - id: toolchain/floats/xorsign-taken-for-relu
    reason: "`max.xorsign.abs` with 0 is merged into a difference as `.relu`"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 6f25f9d1c879
  - id: toolchain/floats/flush-moved-into-fma
    reason: The `.ftz` of a `max` with 0 flushes the operands of the `fma` before it
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 74ec7cfa2aa3
  - id: toolchain/floats/fma-of-literal-zeros
    reason: "`fma` and `mul` of f16x2 literals lose the sign of a zero"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: bac169c7fd62
  - id: toolchain/floats/fma-sees-later-write
    reason: An `fma.f16` reads its operand after a later, guarded write to it
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 588c9ee01c10
  - id: toolchain/floats/negated-truth-converted
    reason: "`cvt.rmi.u8.f32` of a negated `set` gives 255 for -1"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 808a89e146b7
  - id: toolchain/integers/borrow-from-abs
    reason: "`sub.cc.s64` of `abs(0)` borrows"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: d3479f934d98
  - id: toolchain/integers/borrow-from-high-product
    reason: "`sub.cc` of 0 from a `mul.hi` borrows"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 9c0c515569cb
  - id: toolchain/integers/borrow-from-product
    reason: "`sub.cc` of 0 times a negative literal borrows"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 50f456d67497
  - id: toolchain/integers/carry-through-negation
    reason: "`addc` of a negated `addc` takes the carry with the wrong sign"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 9c1c6889521f
  - id: toolchain/integers/high-product-in-loop
    reason: A guarded `mad.hi` loses the counter that it adds, in a loop
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 746dfd62dd00
  - id: toolchain/integers/saturated-negation
    reason: "`cvt.sat.u32.s32` of the negated lowest integer does not clamp"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: bac169c7fd62
  - id: toolchain/integers/saturated-cnot
    reason: "`cvt.sat.s8.u32` of a `cnot` gives -128 for 1"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 190e55ac5a7e
  - id: toolchain/integers/short-shift-by-cnot
    reason: "`shr.u16` by a `cnot` does not shift"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    status: flaky  # the wrong bits are whatever the register held
  - id: toolchain/integers/wide-shift-by-negated-float
    reason: "`shr.s64` converts its count from a float, if that comes from `neg.f32`"
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 46d43be699fe
  - id: toolchain/integers/shift-by-64
    reason: "`shl.b64` of a product by the literal 64 does not give 0"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 46d43be699fe
  - id: toolchain/integers/shift-merged-into-product
    reason: "`shl.b64` and a literal factor are merged in 32 bits"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 5ec869a3c50e
  - id: toolchain/integers/field-past-the-end
    reason: "`bfe.s32` at the literal position 32 gives -1 for 0"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.5.37
    digest: 9c0c515569cb
  - id: toolchain/integers/field-of-32-bits
    reason: "`bfi.b32` with the literal length 32 ignores its position"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/integers/sign-byte-masked
    reason: "`prmt` of a sign byte is lost under an `and`"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/integers/packed-sum-of-literal
    reason: "`add.u16x2` loses its literal when its result is narrowed"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.1.115
    digest: 6f25f9d1c879
  - id: toolchain/integers/rectified-maximum-compared
    reason: "`max.relu.s32` is taken to equal its smaller operand"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 746dfd62dd00
  - id: toolchain/integers/merge-of-overwritten
    reason: A video merge reads its third operand after a later write to it
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 877e104ae084
  - id: toolchain/memory/signed-byte-as-unsigned
    reason: "`cvt.f32.u32` of a word from `ld.v2.s8` is done signed"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: f71d38b5cab7
  - id: toolchain/memory/high-half-of-loaded-short
    reason: The high half of a word from `ld.shared.s16` is its low half
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 588c9ee01c10
  - id: toolchain/memory/reduction-in-divergent-loop
    reason: A load misses a `red.shared.add.u64` of its own lane, in a loop that lanes leave apart
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 7c28042d62dd
  - id: toolchain/memory/transposed-taken-as-uniform
    reason: A branch on `movmatrix` of a parameter is taken to be uniform, before an `mma`
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    status: flaky  # the wrong bits are whatever the register held
  - id: toolchain/memory/wide-product-after-shuffle
    reason: "`mad.wide.u16` of a negated, shuffled constant is done signed"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.5.37
    digest: 4cd8acf9f34a
  - id: toolchain/predicates/guard-of-set-ignored
    reason: "`set` with a third operand writes though its guard is false"
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 584e33e2a761
  - id: toolchain/predicates/guard-of-testp-ignored
    reason: "`testp` writes though its guard is false"
    backend: [ptx-O0, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: d1568896f49f
  - id: toolchain/predicates/second-result-of-or
    reason: The second result of `setp.or` is computed with `and`, if the first is a guard
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 74ec7cfa2aa3
  - id: toolchain/predicates/truth-compared-with-one
    reason: The -1 of `set.or.u32` is taken to equal 1
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/predicates/truth-compared-unsigned
    reason: The -1 of `set.u32` is taken to be below 0, unsigned
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/predicates/logic-absorbed
    reason: "`a or (a and c)` changes another use of `a`"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 74ec7cfa2aa3
  - id: toolchain/predicates/logic-with-complement
    reason: A chain of `and` and `or` over a complemented predicate is false
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/predicates/lop3-predicate-for-test
    reason: A test of the word of `lop3.and` gets its predicate
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 74ec7cfa2aa3
  - id: toolchain/predicates/lop3-merged-with-xor
    reason: "`lop3.or` is merged wrongly with an `xor` of its word"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 3d6cd01ef8a6
  - id: toolchain/predicates/crash-on-lop3
    reason: The assembler crashes on a `lop3.and` of literals that feeds a carry chain
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.5.79, 580.178.04]  # nvJitLink 13.0.88 crashes too, but ptxas 13.0.88 does not
    status: crashed
    digest: [a5e10840d818, 0257487c12c8, 2a248ff9f18b]  # SIGSEGV, and an internal error of the library and of the program
  - id:
      - toolchain/floats/negative-zero-selected
      - toolchain/floats/abs-of-selected-zero
      - toolchain/floats/selected-nan-changed
      - toolchain/floats/clamp-of-nan
      - toolchain/floats/sign-before-xorsign
      - toolchain/floats/xorsign-taken-for-relu
      - toolchain/floats/flush-moved-into-fma
      - toolchain/floats/fma-of-literal-zeros
      - toolchain/floats/fma-sees-later-write
      - toolchain/floats/negated-truth-converted
      - toolchain/integers/borrow-from-abs
      - toolchain/integers/borrow-from-high-product
      - toolchain/integers/borrow-from-product
      - toolchain/integers/carry-through-negation
      - toolchain/integers/high-product-in-loop
      - toolchain/integers/saturated-negation
      - toolchain/integers/saturated-cnot
      - toolchain/integers/wide-shift-by-negated-float
      - toolchain/integers/shift-by-64
      - toolchain/integers/shift-merged-into-product
      - toolchain/integers/field-past-the-end
      - toolchain/integers/field-of-32-bits
      - toolchain/integers/sign-byte-masked
      - toolchain/integers/packed-sum-of-literal
      - toolchain/integers/rectified-maximum-compared
      - toolchain/integers/merge-of-overwritten
      - toolchain/memory/signed-byte-as-unsigned
      - toolchain/memory/high-half-of-loaded-short
      - toolchain/memory/reduction-in-divergent-loop
      - toolchain/memory/wide-product-after-shuffle
      - toolchain/predicates/guard-of-set-ignored
      - toolchain/predicates/guard-of-testp-ignored
      - toolchain/predicates/second-result-of-or
      - toolchain/predicates/truth-compared-with-one
      - toolchain/predicates/truth-compared-unsigned
      - toolchain/predicates/logic-absorbed
      - toolchain/predicates/logic-with-complement
      - toolchain/predicates/lop3-predicate-for-test
      - toolchain/predicates/lop3-merged-with-xor
    reason: The `nvrtc` backend hands PTX to nvJitLink, with its bugs
    backend: nvrtc
    version: []
    digest: [74ec7cfa2aa3, bac169c7fd62, f3523d59ec32, a7a257fc22a6, 256ff3207496, 6f25f9d1c879, 588c9ee01c10,
             808a89e146b7, d3479f934d98, 9c0c515569cb, 50f456d67497, 9c1c6889521f, 746dfd62dd00, 190e55ac5a7e,
             46d43be699fe, 5ec869a3c50e, 877e104ae084, f71d38b5cab7, 7c28042d62dd, 4cd8acf9f34a,
             584e33e2a761, d1568896f49f, 3d6cd01ef8a6]
  - id: [toolchain/integers/short-shift-by-cnot, toolchain/memory/transposed-taken-as-uniform]
    reason: The `nvrtc` backend hands PTX to nvJitLink, with its bugs
    backend: nvrtc
    version: [13.0.88, 13.5.79]
    status: flaky  # the wrong bits are whatever the register held
  - id: toolchain/predicates/crash-on-lop3
    reason: The `nvrtc` backend hands PTX to nvJitLink, with its bugs
    backend: nvrtc
    version: []
    status: crashed
    digest: [a5e10840d818, 0257487c12c8]
  - id: toolchain/nvidia/saturating-sum-reassociated
    reason: A saturating sum is merged with the arithmetic that feeds it
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 917f04eeb2bc
  - id: toolchain/nvidia/saturating-sum-of-products
    reason: A saturating sum is merged with the arithmetic that feeds it
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 1dae1c57c9ba
  - id: toolchain/nvidia/saturating-sum-of-ctz
    reason: A saturating sum is merged with the arithmetic that feeds it
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: a2fdd52ad05b
  - id: toolchain/nvidia/saturating-sum-in-loop
    reason: A saturating sum is merged with the arithmetic that feeds it
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 65fd29463cb5
  - id: toolchain/nvidia/negation-lost-in-min
    reason: A negation is lost when two `min` become one three-way instruction
    backend: [nvrtc, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/nvidia/mulhi-loop-loses-trips
    reason: An unrolled loop adds a loop-invariant `mulhi` too few times
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 51d3e8028c59
  - id: toolchain/nvidia/mulhi-minus-64-bit
    reason: A widened `mulhi` less a 64-bit value has a wrong high word
    backend: [nvrtc, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 0c5f60a67ab3
  - id: toolchain/nvidia/negated-abs-in-branch
    reason: A comparison of `-abs(x)` takes the wrong side
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 9c0c515569cb
  - id: toolchain/nvidia/unsigned-test-under-signed
    reason: An unsigned comparison that always holds is false under a signed test of the same value
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/nvidia/float-cast-in-both-branches
    reason: A cast to u16 that both sides of a branch make keeps stale high bits
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    status: flaky  # the wrong bits are whatever the register held
  - id: toolchain/nvidia/negation-shift-increment
    reason: The shift of a negated value is rounded the wrong way
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 746dfd62dd00
  - id: toolchain/nvidia/ceil-lost-in-casts
    reason: "`ceil` is lost in a chain of casts"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 627359f9bcfa
  - id: toolchain/nvidia/abs-compared-with-negative
    reason: "`abs` of a NaN is taken to be above a negative literal"
    backend: [nvrtc, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: ca7c9c4cd56e
  - id: toolchain/nvidia/halves-subtracted
    reason: "`(a >> 32) - (a << 32)` loses its negation"
    backend: [nvrtc, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.3.33
    digest: 408deb97b20f
  - id: toolchain/nvidia/remainder-of-abs
    reason: "`abs` of the lowest integer is taken to be positive"
    backend: [nvrtc, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.1.80
    digest: 545be7c04c04
  - id: toolchain/nvidia/negated-or-after-empty-loop
    reason: A negation is lost after a loop of no trips
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: f3523d59ec32
  - id: toolchain/nvidia/crash-on-empty-branches
    reason: The assembler crashes on two empty uniform branches
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    status: crashed
    digest: [a5e10840d818, 275b50257fc2]  # SIGSEGV, in a library and in the program
  - id: toolchain/nvidia/short-negation-widened
    reason: NVRTC writes 16-bit instructions whose extra high bits the assembler keeps
    backend: nvrtc
    arch: sm_90
    version: 13.0.88
    fixed: 13.5.79
    digest: 6832176f3bfc
  - id: toolchain/nvidia/short-product-high-bits
    reason: NVRTC writes 16-bit instructions whose extra high bits the assembler keeps
    backend: nvrtc
    arch: sm_90
    version: 13.0.88
    fixed: 13.5.79
    digest: a8a84b969bd6
  - id: toolchain/nvidia/abs-of-lowest
    reason: "`abs` of the lowest integer is taken to be positive"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.1.80
    digest: 068900f89bb9
  - id: toolchain/nvidia/square-of-shifted
    reason: The low bits of a square are folded to 0
    backend: ptx-O3
    arch: sm_90
    version: 13.5.79
    digest: e803a8b8acf0
  - id: toolchain/nvidia/max-of-difference
    reason: "`max` of a difference from a shuffled constant is wrong"
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 5415acccf578
  - id: toolchain/nvidia/signed-and-unsigned-tests
    reason: A signed and an unsigned comparison of the same values are taken for one
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 767c79a1c75c
  - id: toolchain/nvidia/shift-by-complement
    reason: A complement is lost in a branch on its operand
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 746dfd62dd00
  - id: toolchain/nvidia/remainder-by-saturated-cast
    reason: A remainder by a constant from a saturating cast is wrong
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: f4bbb00e319b
  - id: toolchain/nvidia/min-of-negated-abs
    reason: A 64-bit `min` of `-abs(x)` is wrong
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: a7a257fc22a6
  - id: toolchain/nvidia/complement-in-branch
    reason: A complement is lost in a branch on its operand
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 746dfd62dd00
  - id: toolchain/nvidia/saturating-sum-as-float
    reason: A float `max` of the bits of a saturating sum is dropped
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: 9c0c515569cb
  - id: toolchain/nvidia/unsigned-max-under-signed-min
    reason: An unsigned `max` with 0 is taken to be positive as a signed number
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 74ec7cfa2aa3
  - id: toolchain/nvidia/negation-rotation-increment
    reason: The rotation of a negated value, plus 1, is wrong
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: 66d6e4c91823
  - id: toolchain/nvidia/shifts-merged-past-32
    reason: 64-bit shifts that come to 33 places shift by 32
    backend: [ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.4.59
    digest: d09840f5aec3
  - id: ops/folding/integers[shape=magnitude_is_positive,type=i32]
    reason: "`abs` of the lowest integer is taken to be positive"
    backend: [nvrtc, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 580.178.04]
    fixed: 13.5.79
    digest: 51fff23ce45c
  - id: ops/folding/integers[shape=magnitude_is_positive,type=i64]
    reason: "`abs` of the lowest integer is taken to be positive"
    backend: [nvrtc, ptx-O3, ptx-jit]
    arch: sm_90
    version: [13.0.88, 13.5.79, 580.178.04]
    digest: [c90789831ade, ce0f07100e71]
  - id: ops/folding/integers[shape=negated_quotient,type=i16]
    reason: NVRTC writes 16-bit instructions whose extra high bits the assembler keeps
    backend: nvrtc
    arch: sm_90
    version: 13.0.88
    fixed: 13.5.79
    digest: 6bab36618669
  - id: ops/widened[op=neg,type=i16]
    reason: NVRTC writes 16-bit instructions whose extra high bits the assembler keeps
    backend: nvrtc
    arch: sm_90
    version: 13.0.88
    fixed: 13.5.79
    digest: 30a15bf94cbe
  - id:
      - ops/boundaries[op=floor,type=f32,source=literal_a]
      - ops/boundaries[op=floor,type=f64,source=literal_a]
      - ops/boundaries[op=ceil,type=f32,source=literal_a]
      - ops/boundaries[op=ceil,type=f64,source=literal_a]
      - ops/boundaries[op=trunc,type=f32,source=literal_a]
      - ops/boundaries[op=trunc,type=f64,source=literal_a]
      - ops/boundaries[op=exp2,type=f32,source=literal_a]
    backend: opencl
    version: 3.1+debian
    reason: PoCL 3.1 drops the store of `floor`, `ceil`, `trunc` or `exp2` of a constant NaN
  - id:
      - ops/boundaries[op=round,type=f32,source=literal_a]
      - ops/boundaries[op=round,type=f64,source=literal_a]
    backend: opencl
    version: 3.1+debian
    status: crashed
    reason: PoCL 3.1 crashes on `rint` of a constant NaN
  - id:
      - ops/conversions/cast[type=u32,result=i64,source=memory]
      - ops/conversions/cast[type=u32,result=i64,source=scalar_a]
      - ops/conversions/cast[type=u32,result=i64,source=literal_a]
      - ops/conversions/cast[type=i32,result=u64,source=memory]
      - ops/conversions/cast[type=i32,result=u64,source=scalar_a]
      - ops/conversions/cast[type=i32,result=u64,source=literal_a]
      - ops/conversions/through[type=i32,middle=u32,result=i64]
      - ops/conversions/through[type=u64,middle=u32,result=i64]
      - ops/conversions/through[type=f32,middle=u32,result=i64]
      - ops/conversions/sign_changed[type=i32]
      - ops/widened[op=add,type=u32]
      - ops/widened[op=sub,type=u32]
      - ops/widened[op=mul,type=u32]
      - ops/widened[op=div,type=u32]
      - ops/widened[op=rem,type=u32]
      - ops/widened[op=and,type=u32]
      - ops/widened[op=or,type=u32]
      - ops/widened[op=xor,type=u32]
      - ops/widened[op=shl,type=u32]
      - ops/widened[op=shr,type=u32]
      - ops/widened[op=neg,type=u32]
      - ops/widened[op=invert,type=u32]
      - ops/widened[op=min,type=u32]
      - ops/widened[op=max,type=u32]
      - ops/widened[op=abs,type=u32]
      - ops/widened[op=mulhi,type=u32]
      - ops/widened[op=reverse_bits,type=u32]
      - ops/widened[op=rotl,type=u32]
      - ops/widened[op=rotr,type=u32]
      - ops/widened[op=add_sat,type=u32]
      - ops/widened[op=sub_sat,type=u32]
      - toolchain/webgpu/unsigned-widened-to-signed
      - toolchain/webgpu/signed-widened-to-unsigned
    reason: naga widens a 32-bit integer by the sign of the result's type, and not of the operand's
    backend: webgpu
    arch: vulkan
    version: 29.0.1.1
    digest: [c80f2b5b953d, 23885c7541a6, 2d8b8e7a9b13, 74472bc245a5, 74f8e37757df, 533c6a59d119, ea36d878fa58,
             8c73b1fcfd05, 5fe3a1ad94ef, cd7a855eee79, 139886587a50, 8cc05d0e33de, 24aede0559f5, f1b8dd898ee2,
             d137408026e6, ccdeefa11efd, bf842fe927bb, 68c6c04893cb, f29452cce271, 046c1713a279, 146de73f9aa1,
             100512216eb2, f59fff73507d, fdfa234f66cf, c756599b0b9a, d3479f934d98, 92b2a879f759]
  - id: toolchain/webgpu/widened-compared-with-constant
    reason: Mesa 22.3 compares a widened negative i32 with a 64-bit constant wrongly
    backend: webgpu
    driver: Mesa 22.3.6 (LLVM 15.0.6)
    digest: 74ec7cfa2aa3
  - id:
      - toolchain/nvidia/remainder-of-abs
      - ops/boundaries[op=rem,type=i32,source=memory]
      - ops/boundaries[op=rem,type=i32,source=scalar_a]
      - ops/boundaries[op=rem,type=i32,source=literal_a]
      - ops/boundaries[op=rem,type=i32,source=scalar_b]
      - ops/boundaries[op=rem,type=i32,source=literal_b]
      - ops/boundaries[op=rem,type=i64,source=memory]
      - ops/boundaries[op=rem,type=i64,source=scalar_a]
      - ops/boundaries[op=rem,type=i64,source=literal_a]
      - ops/boundaries[op=rem,type=i64,source=scalar_b]
      - ops/boundaries[op=rem,type=i64,source=literal_b]
      - ops/dense/integers[op=rem,type=i32]
      - ops/dense/integers[op=rem,type=i64]
      - ops/folding/integers[shape=quotient_and_remainder,type=i32]
      - ops/folding/integers[shape=quotient_and_remainder,type=i64]
      - ops/known[edge=remainder]
      - ops/widened[op=rem,type=i32]
      - toolchain/webgpu/remainder-of-negative
    reason: naga's signed remainder is one that Vulkan leaves undefined for a negative operand
    backend: webgpu
    arch: vulkan
    version: 29.0.1.1
    driver: 580.178.04
    device: NVIDIA H200
    digest: [545be7c04c04, 0b8ae462e74b, 73a05115641a, 172aca8b864a, "139510460826", 593c80b8e1c8, 1b7b32ee2d68,
             41b7a3190048, 6c1ae8b021f8, 30a45b17a5d6, a9d1f83afbc3]
  - id:
      - barriers/elements/literal[type=bool]
      - toolchain/webgpu/shared-booleans
    reason: naga gives a shared array of bool a stride of one byte
    backend: webgpu
    arch: vulkan
    version: 29.0.1.1
    driver: 580.178.04
    device: NVIDIA H200
    digest: [637513394b9a, 3f0bc60ceafa]
  - id:
      - barriers/shared/mirror[type=bool,groups=1]
      - barriers/shared/mirror[type=bool,groups=5]
    reason: naga gives a shared array of bool a stride of one byte
    backend: webgpu
    arch: vulkan
    version: 29.0.1.1
    driver: 580.178.04
    device: NVIDIA H200
    status: flaky  # three warps then race for the first element
  - id:
      - toolchain/nvidia/negation-lost-in-min
      - toolchain/nvidia/negated-abs-in-branch
      - toolchain/nvidia/halves-subtracted
      - toolchain/nvidia/min-of-negated-abs
    reason: NVIDIA's driver has the same bug for SPIR-V as for PTX
    backend: webgpu
    arch: vulkan
    version: 29.0.1.1
    driver: 580.178.04
    device: NVIDIA H200
    digest: [74ec7cfa2aa3, 9c0c515569cb, 408deb97b20f, a7a257fc22a6]
