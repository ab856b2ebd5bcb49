// A backend for `lanediff run --backend 'pipe:node examples/peer.js'`. docs/pipe.md describes the protocol.
//
// It compiles the integer part of the language to JavaScript. Every value is a BigInt, and a bool is 0n or 1n. A lane is
// a generator that yields at each barrier.
"use strict";

const readline = require("node:readline");

// Types and operations

const ARRAYS = {
  bool: Uint8Array,
  u8: Uint8Array,
  i8: Int8Array,
  u16: Uint16Array,
  i16: Int16Array,
  u32: Uint32Array,
  i32: Int32Array,
  u64: BigUint64Array,
  i64: BigInt64Array,
};
const sizeOf = (type) => ARRAYS[type].BYTES_PER_ELEMENT;

// The code that cuts a whole number down to a type.
function wrapped(type, code) {
  if (type === "bool") return `BigInt(${code} !== 0n)`;
  return `BigInt.${type[0] === "i" ? "asIntN" : "asUintN"}(${8 * sizeOf(type)}, ${code})`;
}

// Each takes the facts of its operands' type, and then the operands. The result is wrapped afterwards.
const OPERATIONS = {
  add: (t, a, b) => a + b,
  sub: (t, a, b) => a - b,
  mul: (t, a, b) => a * b,
  div: (t, a, b) => (b !== 0n ? a / b : t.lowest < 0n ? 0n : t.highest),
  rem: (t, a, b) => (b !== 0n ? a % b : 0n),
  and: (t, a, b) => a & b,
  or: (t, a, b) => a | b,
  xor: (t, a, b) => a ^ b,
  shl: (t, a, b) => a << (b & (t.bits - 1n)),
  shr: (t, a, b) => a >> (b & (t.bits - 1n)),
  neg: (t, a) => -a,
  invert: (t, a) => ~a,
  not: (t, a) => 1n - a,
  eq: (t, a, b) => BigInt(a === b),
  ne: (t, a, b) => BigInt(a !== b),
  lt: (t, a, b) => BigInt(a < b),
  le: (t, a, b) => BigInt(a <= b),
  gt: (t, a, b) => BigInt(a > b),
  ge: (t, a, b) => BigInt(a >= b),
  select: (t, a, b, c) => (a ? b : c),
  min: (t, a, b) => (a < b ? a : b),
  max: (t, a, b) => (a > b ? a : b),
  abs: (t, a) => (a < 0n ? -a : a),
  mulhi: (t, a, b) => (a * b) >> t.bits,
  clz: (t, a) => (a === 0n ? t.bits : t.bits - BigInt(digits(t, a).length)),
  popcount: (t, a) => BigInt(digits(t, a).replaceAll("0", "").length),
  add_sat: (t, a, b) => clamped(t, a + b),
  sub_sat: (t, a, b) => clamped(t, a - b),
  cast: (t, a) => a,
  bitcast: (t, a) => a,
};
const digits = (t, a) => BigInt.asUintN(Number(t.bits), a).toString(2);
const clamped = (t, a) => (a < t.lowest ? t.lowest : a > t.highest ? t.highest : a);

// Each gives the cell's new value. Lanes take turns only at barriers, so nothing can come between.
const ATOMICS = {
  atomic_add: (old, a) => old + a,
  atomic_and: (old, a) => old & a,
  atomic_or: (old, a) => old | a,
  atomic_xor: (old, a) => old ^ a,
  atomic_min: (old, a) => (a < old ? a : old),
  atomic_max: (old, a) => (a > old ? a : old),
  atomic_exchange: (old, a) => a,
  atomic_cas: (old, a, b) => (old === a ? b : old),
  atomic_load: (old) => old,
};

function factsOf(type) {
  const bits = BigInt(8 * sizeOf(type));
  const lowest = type[0] === "i" ? -(1n << (bits - 1n)) : 0n;
  return { bits, lowest, highest: lowest + (1n << bits) - 1n };
}
const FACTS = Object.fromEntries(Object.keys(ARRAYS).map((type) => [type, factsOf(type)]));

// The elements of a buffer or a shared array. A stray index lands in the guard bytes, where lanediff sees it.
class Memory {
  constructor(type, count, offset = 0, image = new Uint8Array(count * sizeOf(type))) {
    this.count = count;
    this.image = new Uint8Array(image);
    this.bytes = this.image.subarray(offset, offset + count * sizeOf(type));
    this.cells = new ARRAYS[type](this.image.buffer);
    this.first = offset / sizeOf(type);
    this.convert = sizeOf(type) === 8 ? BigInt : Number;
  }

  load(index) {
    return BigInt(this.cells[this.first + Number(index)]);
  }

  store(value, index) {
    this.cells[this.first + Number(index)] = this.convert(value);
  }

  update(change, index, ...operands) {
    const old = this.load(index);
    this.store(BigInt.asIntN(8 * this.cells.BYTES_PER_ELEMENT, change(old, ...operands)), index);
    return old;
  }
}

// The compiler. Any identifier is legal in a kernel, so names are only ever used as quoted keys.

const variable = (name) => `v[${JSON.stringify("v_" + name)}]`;
const array = (name) => `memory[${JSON.stringify("m_" + name)}]`;
const list = (nodes) => nodes.map(compile).join(", ");
const block = (nodes) => `{\n${nodes.map((node) => compile(node).replace(/^/gm, "  ") + "\n").join("")}}`;

const NODES = {
  const: (n) => wrapped(n.type, `${n.bits}n`),
  var: (n) => variable(n.name),
  id: (n) => `BigInt(ids.${n.name}[${n.axis}])`,
  len: (n) => `BigInt(${array(n.buffer)}.count)`,
  load: (n) => wrapped(n.type, `${array(n.buffer)}.load(${compile(n.index)})`),
  apply: (n) => wrapped(n.type, `OPERATIONS.${n.op}(FACTS.${n.args[0].type}, ${list(n.args)})`),
  atomic: (n) => `${array(n.buffer)}.update(ATOMICS.${n.op}, ${list([n.index, ...n.args])})`,
  choose: (n) => `(${compile(n.condition)} ? ${compile(n.then)} : ${compile(n.otherwise)})`,
  call(n) {
    const params = n.params.map((name, at) => `${JSON.stringify("v_" + name)}: ${compile(n.args[at])}`);
    return `(yield* (function* (v) ${block(n.body)})({ ${params.join(", ")} }))`;
  },
  assign: (n) => `${variable(n.name)} = ${compile(n.value)};`,
  store: (n) => `${array(n.buffer)}.store(${list([n.value, n.index])});`,
  evaluate: (n) => `${compile(n.value)};`,
  if: (n) => `if (${compile(n.condition)}) ${block(n.then)} else ${block(n.otherwise)}`,
  for(n) {
    const [test, move] = n.downward ? [">", "-="] : ["<", "+="];
    const head = `let [at, stop, step] = [${list([n.start, n.stop, n.step])}]; at ${test} stop; at ${move} step`;
    return `for (${head}) { ${variable(n.name)} = at; ${block(n.body)} }`;
  },
  while: (n) => `while (${compile(n.condition)}) ${block(n.body)}`,
  break: () => "break;",
  continue: () => "continue;",
  return: (n) => (n.value ? `return ${compile(n.value)};` : "return;"),
  barrier: () => "yield;",
};

function compile(node) {
  return NODES[node.node](node);
}

const sourceOf = (kernel) => `function* (ids, memory, v) ${block(kernel.body)}`;

function load(kernel) {
  const make = new Function("OPERATIONS", "ATOMICS", "FACTS", `return ${sourceOf(kernel)}`);
  return { ...kernel, lane: make(OPERATIONS, ATOMICS, FACTS) };
}

// The device

function* positions([width, height, depth]) {
  for (let at = 0; at < width * height * depth; at++) {
    yield [at % width, Math.floor(at / width) % height, Math.floor(at / (width * height))];
  }
}

function launch(kernel, groups, args, buffers) {
  const memory = {};
  const scalars = {};
  kernel.params.forEach(({ name, type, role }, at) => {
    if (role !== "scalar") memory["m_" + name] = buffers.get(args[at].buffer);
    else scalars["v_" + name] = type[0] === "i" ? BigInt.asIntN(8 * sizeOf(type), args[at].bits) : BigInt(args[at].bits);
  });
  const locals = [...positions(kernel.workgroup)];
  for (const group_id of positions(groups)) {
    for (const { name, type, count } of kernel.shared) memory["m_" + name] = new Memory(type, count);
    let lanes = locals.map((local_id, at) => {
      const global_id = local_id.map((local, axis) => group_id[axis] * kernel.workgroup[axis] + local);
      const ids = { global_id, local_id, group_id, group_count: groups, lane_id: [at % 32] };
      return kernel.lane(ids, memory, { ...scalars });
    });
    while (lanes.length) lanes = lanes.filter((lane) => !lane.next().done);
  }
}

// Like a GPU's queue, it holds work back until the host waits, and it counts what it is asked to do.
class Queue {
  work = [];
  counts = { kernel_launches: 0, sync_points: 0, upload_bytes: 0, readback_bytes: 0, param_upload_bytes: 0 };

  add(work, costs = {}) {
    this.work.push(work);
    for (const [counter, cost] of Object.entries(costs)) this.counts[counter] += cost;
  }

  wait() {
    this.counts.sync_points += 1;
    this.drain();
  }

  drain() {
    for (const work of this.work.splice(0)) work();
  }
}

const decoded = (text) => Buffer.from(text, "base64");
const encoded = (bytes) => Buffer.from(bytes).toString("base64");

function run(request, kernels) {
  const buffers = new Map(request.buffers.map((x) => [x.name, new Memory(x.type, x.count, x.offset, decoded(x.image))]));
  const queue = new Queue();
  const reads = [];
  const steps = {
    launch({ kernel, groups, args }) {
      const scalarBytes = args.reduce((sum, arg) => sum + (arg.arg === "scalar" ? sizeOf(arg.type) : 0), 0);
      const costs = { kernel_launches: 1, param_upload_bytes: scalarBytes };
      queue.add(() => launch(kernels[kernel], groups, args, buffers), costs);
    },
    upload({ buffer, offset, data }) {
      const bytes = decoded(data);
      queue.add(() => buffers.get(buffer).bytes.set(bytes, offset), { upload_bytes: bytes.length });
    },
    clear({ buffer }) {
      queue.add(() => buffers.get(buffer).bytes.fill(0));
    },
    read({ buffer, offset, size }) {
      const copy = () => reads.push(encoded(buffers.get(buffer).bytes.subarray(offset, offset + size)));
      queue.add(copy, { readback_bytes: size });
    },
    wait() {
      queue.wait();
    },
  };
  for (const step of request.steps) steps[step.step](step);
  queue.drain(); // the wait for the final images is lanediff's, and is not counted
  const images = [...buffers.values()].map((memory) => encoded(memory.image));
  return { message: "ran", images, reads, counts: queue.counts };
}

// The protocol

let kernels = [];
const REPLIES = {
  hello: () => ({
    message: "ready",
    protocol: 1,
    toolchain: { compiler: "peer.js", version: "1.0", device: `Node.js ${process.versions.node}` },
    support: { types: Object.keys(ARRAYS), operations: [...Object.keys(OPERATIONS), ...Object.keys(ATOMICS)] },
  }),
  compile(request) {
    kernels = request.kernels.map(load);
    return { message: "compiled" };
  },
  show: (request) => ({ message: "code", text: sourceOf(request.kernel) }),
  run: (request) => run(request, kernels),
};

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  let reply;
  try {
    reply = REPLIES[request.message](request);
  } catch (error) {
    reply = { message: "failed", reason: String(error) };
  }
  process.stdout.write(JSON.stringify({ id: request.id, ...reply }) + "\n");
});
