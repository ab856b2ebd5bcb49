# The less common PTX instructions, against their definitions in instructions.py. On `cpu` this checks the PTX
# interpreter, and on a GPU it checks the definitions. `of` gives the kinds of the operands, and `with` the registers.
matrix:
  family:
    - name: f32
      of: [f32, f32]
      with: r32, a32, b32
      modes: [rn, rz, rm, rp]
      forms: [add.MODE.f32, sub.MODE.f32, mul.MODE.f32, div.MODE.f32, add.MODE.ftz.f32, mul.MODE.ftz.f32, add.MODE.sat.f32]
    - {name: f64, of: [f64, f64], with: "r64, a64, b64", modes: [rn, rz, rm, rp], forms: [add.MODE.f64, sub.MODE.f64, mul.MODE.f64, div.MODE.f64]}
    - {name: fma32, of: [f32, f32, f32], with: "r32, a32, b32, c32", modes: [rn, rz, rm, rp], forms: [fma.MODE.f32, fma.MODE.ftz.f32, fma.MODE.sat.f32]}
    - {name: fma64, of: [f64, f64, f64], with: "r64, a64, b64, c64", modes: [rn, rz, rm, rp], forms: [fma.MODE.f64]}
    - name: from-f32
      of: [f32]
      with: r32, a32
      modes: [rn, rz, rm, rp]
      forms: [sqrt.MODE.f32, rcp.MODE.f32, cvt.MODEi.f32.f32, cvt.MODEi.ftz.f32.f32, cvt.MODEi.s32.f32, cvt.MODEi.u32.f32,
              cvt.MODEi.ftz.s32.f32, cvt.MODEi.s16.f32, cvt.MODEi.u16.f32, cvt.MODEi.s8.f32, cvt.MODEi.u8.f32]
    - {name: widen-f32, of: [f32], with: "r64, a32", modes: [rn, rz, rm, rp], forms: [cvt.MODEi.s64.f32, cvt.MODEi.u64.f32, cvt.f64.f32, cvt.ftz.f64.f32]}
    - {name: narrow-f32, of: [f32], with: "r16, a32", modes: [rn, rz, rm, rp], forms: [cvt.MODE.f16.f32, cvt.MODE.bf16.f32]}
    - {name: from-f64, of: [f64], with: "r64, a64", modes: [rn, rz, rm, rp], forms: [sqrt.MODE.f64, rcp.MODE.f64, cvt.MODEi.f64.f64, cvt.MODEi.s64.f64, cvt.MODEi.u64.f64]}
    - {name: narrow-f64, of: [f64], with: "r32, a64", modes: [rn, rz, rm, rp], forms: [cvt.MODE.f32.f64, cvt.MODEi.s32.f64, cvt.MODEi.u32.f64]}
    - {name: f64-to-half, of: [f64], with: "r16, a64", modes: [rn, rz, rm, rp], forms: [cvt.MODE.f16.f64, cvt.MODE.bf16.f64]}
    - {name: from-32, of: [u32], with: "r32, a32", modes: [rn, rz, rm, rp], forms: [cvt.MODE.f32.s32, cvt.MODE.f32.u32, cvt.MODE.f32.s8]}
    - {name: 32-to-half, of: [u32], with: "r16, a32", modes: [rn, rz, rm, rp], forms: [cvt.MODE.f16.s32, cvt.MODE.bf16.u32]}
    - {name: 64-to-f32, of: [u64], with: "r32, a64", modes: [rn, rz, rm, rp], forms: [cvt.MODE.f32.s64, cvt.MODE.f32.u64]}
    - {name: 64-to-f64, of: [u64], with: "r64, a64", modes: [rn, rz, rm, rp], forms: [cvt.MODE.f64.s64, cvt.MODE.f64.u64]}
    - {name: from-f16, of: [f16], with: "r32, a16", modes: [rn, rz, rm, rp], forms: [cvt.f32.f16, cvt.MODEi.s32.f16]}
    - {name: from-bf16, of: [bf16], with: "r32, a16", modes: [rn, rz, rm, rp], forms: [cvt.f32.bf16, cvt.MODEi.s32.bf16]}
    - name: choose-f32
      of: [f32, f32]
      with: r32, a32, b32
      forms: [min.f32, max.f32, min.NaN.f32, max.ftz.f32, copysign.f32, set.lt.u32.f32, set.geu.f32.f32, set.ne.u32.f32,
              set.neu.u32.f32, set.num.u32.f32, set.nan.u32.f32, set.eq.ftz.u32.f32,
              cvt.rn.f16x2.f32, cvt.rz.f16x2.f32, cvt.rn.bf16x2.f32, cvt.rn.relu.f16x2.f32]
    - {name: choose-f64, of: [f64, f64], with: "r64, a64, b64", forms: [min.f64, max.f64, copysign.f64]}
    - name: classify
      of: [f32]
      with: p, a32; selp.b32 r32, 1, 0, p
      forms: [testp.finite.f32, testp.infinite.f32, testp.number.f32, testp.notanumber.f32, testp.normal.f32, testp.subnormal.f32]
    - {name: f16, of: [f16, f16], with: "r16, a16, b16", forms: [add.rn.f16, mul.rn.f16, sub.rn.sat.f16, min.f16, max.NaN.f16, set.le.f16.f16]}
    - {name: f16x2, of: [f16x2, f16x2], with: "r32, a32, b32", forms: [add.rn.f16x2, mul.rn.f16x2, max.f16x2, set.gt.f16x2.f16x2, set.equ.u32.f16x2]}
    - {name: bf16x2, of: [bf16x2, bf16x2], with: "r32, a32, b32", forms: [add.rn.bf16x2, sub.rn.bf16x2, mul.rn.bf16x2, min.bf16x2, set.lt.bf16x2.bf16x2]}
    - {name: fma-f16, of: [f16x2, f16x2, f16x2], with: "r32, a32, b32, c32", forms: [fma.rn.f16x2, fma.rn.sat.f16x2, fma.rn.relu.f16x2]}
    - {name: fma-bf16, of: [bf16, bf16, bf16], with: "r16, a16, b16, c16", forms: [fma.rn.bf16, fma.rn.relu.bf16]}
    - name: unary
      of: [u32]
      with: r32, a32
      forms: [bfind.u32, bfind.s32, bfind.shiftamt.u32, bfind.shiftamt.s32, brev.b32, clz.b32, popc.b32, cnot.b32,
              cvt.s32.s8, cvt.u8.u32, cvt.sat.u8.s32, cvt.sat.s16.u32, cvt.sat.u32.s32, cvt.sat.s32.u32]
    - {name: unary64, of: [u64], with: "r32, a64", forms: [bfind.u64, bfind.s64, bfind.shiftamt.u64, clz.b64, popc.b64, cvt.sat.s32.s64, cvt.sat.u32.s64]}
    - name: binary
      of: [u32, u32]
      with: r32, a32, b32
      forms: [add.sat.s32, sub.sat.s32, mul.hi.s32, mul.hi.u32, mul24.lo.s32, mul24.hi.s32, mul24.lo.u32, mul24.hi.u32,
              min.relu.s32, max.relu.s32, set.hs.u32.u32, set.lt.f32.s32]
    - {name: binary16, of: [u16, u16], with: "r16, a16, b16", forms: [mul.hi.s16, mul.hi.u16, mul.lo.s16, min.s16, max.u16]}
    - {name: binary64, of: [u64, u64], with: "r64, a64, b64", forms: [mul.hi.s64, mul.hi.u64]}
    - {name: counted, of: [u32, count], with: "r32, a32, b32", forms: [shl.b32, shr.u32, shr.s32, szext.clamp.s32, szext.wrap.s32, szext.clamp.u32, szext.wrap.u32]}
    - {name: counted64, of: [u64, count], with: "r64, a64, b32", forms: [shl.b64, shr.u64, shr.s64]}
    - {name: masks, of: [count, count], with: "r32, a32, b32", forms: [bmsk.clamp.b32, bmsk.wrap.b32]}
    - name: ternary
      of: [u32, u32, u32]
      with: r32, a32, b32, c32
      forms: [prmt.b32, sad.s32, sad.u32, mad.hi.s32, mad24.lo.s32, mad24.hi.u32, slct.u32.s32, dp4a.u32.u32, dp4a.s32.u32,
              dp4a.s32.s32, dp2a.lo.s32.s32, dp2a.hi.u32.s32]
    - {name: wide, of: [u32, u32, u64], with: "r64, a32, b32, c64", forms: [mad.wide.s32, mad.wide.u32]}
    - {name: funnel, of: [u32, u32, count], with: "r32, a32, b32, c32", forms: [shf.l.wrap.b32, shf.l.clamp.b32, shf.r.wrap.b32, shf.r.clamp.b32]}
    - {name: table, of: [u32, u32, u32], with: "r32, a32, b32, c32, 0x6b", forms: [lop3.b32]}
    - {name: nth, of: [u32, position, offset], with: "r32, a32, b32, c32", forms: [fns.b32]}
    - {name: extract, of: [u32, count, count], with: "r32, a32, b32, c32", forms: [bfe.u32, bfe.s32]}
    - {name: extract64, of: [u64, count, count], with: "r64, a64, b32, c32", forms: [bfe.u64, bfe.s64]}
    - {name: insert, of: [u32, u32, count, count], with: "r32, a32, b32, c32, d32", forms: [bfi.b32]}
    - {name: insert64, of: [u64, u64, count, count], with: "r64, a64, b64, c32, d32", forms: [bfi.b64]}
    # The carry comes in from d + d (or c - d), and the one that goes out joins the result.
    - {name: carry, of: [u32, u32, u32, u32], first: "add.cc.u32 d32, d32, d32", with: "r32, a32, b32; addc.u32 r32, r32, 0", forms: [addc.cc.u32]}
    - {name: borrow, of: [u64, u64, u64, u64], first: "sub.cc.u64 d64, c64, d64", with: "r64, a64, b64; subc.u64 r64, r64, 0", forms: [subc.cc.u64]}
    - {name: no-borrow, of: [u32, u32], with: "r32, a32, b32; addc.u32 r32, r32, 0", forms: [sub.cc.u32]}
    - name: multiply-carry
      of: [u32, u32, u32, u32]
      first: add.cc.u32 d32, d32, d32
      with: r32, a32, b32, c32; addc.u32 r32, r32, 0
      forms: [madc.lo.cc.u32, madc.hi.cc.u32, mad.lo.cc.u32]
let:
  forms: >-
    {% for form in family.forms %}{% for mode in (family.modes if "MODE" in form else [""]) -%}
    {{ form | replace("MODE", mode) }} {% endfor %}{% endfor %}
  rows: "{{ forms.split() }}"
cuda:
  file: instructions.cu
  entry: sweep
  workgroup: 125
  define:
    ROWS: >-
      {% for form in rows %}ROW({{ loop.index0 }}, "{{ family.first ~ ';' if 'first' in family else '' }}
      {{ form }} {{ family.with }}") {% endfor %}
groups: [4, "{{ rows | length }}", 1]
args:
  operands: {type: u64, python: instructions.py:operands, with: {kinds: "{{ family.of }}", lanes: 500}}
  results: {type: u64, count: "{{ 500 * rows | length }}"}
compare:
  results: {python: instructions.py:judge, with: {forms: "{{ rows }}"}}
