"""A device that runs one lane at a time, in a random order that may change at every atomic. It checks nothing."""

import itertools
import math
import random
from collections import defaultdict

import exact_arithmetic as exact
import numpy as np

from lanediff.backends.engine import Observation
from lanediff.reference.language import nodes as n
from lanediff.reference.language.ops import APPROXIMATE, WARP_OPS
from lanediff.reference.language.support import EVERYTHING
from lanediff.reference.launch.plan import Clear, Launch, Upload

APPROXIMATIONS = {"sin": math.sin, "exp2": math.exp2}


class Jump(Exception):
    pass


class ModelDevice:
    """Stands in for a Runner. Override `atomic`, `store` or `approximate` to make another device, or a broken one."""

    def __init__(self):
        self.runs = 0

    def support(self, spec):
        return EVERYTHING

    def atomic(self, node, cells, index, operands):
        old = cells[index]
        cells[index] = exact.after_atomic(node.op, node.type, old, *operands)
        return old

    def store(self, node, cells, index, value):
        cells[index] = value

    def approximate(self, op, value):
        return exact.nearest("f32", APPROXIMATIONS[op](value))

    def run(self, spec, attempts, timeout):
        return [self.outcome(attempt.plan, attempt.seed) for attempt in attempts]

    def outcome(self, plan, seed=0):
        self.runs += 1
        memory, reads = {name: buffer.data.tolist() for name, buffer in plan.buffers.items()}, []

        def array(name):
            return np.array(memory[name], plan.buffers[name].type.storage)

        for _, step in plan.actions():
            if isinstance(step, Launch):
                self.launch(step, memory, random.Random(seed))
            elif isinstance(step, Upload):
                memory[step.buffer][step.start : step.start + len(step.data)] = step.data.tolist()
            elif isinstance(step, Clear):
                memory[step.buffer][:] = [0] * len(memory[step.buffer])
            else:
                reads += [array(span.buffer)[span.elements] for span in step.spans]
        return Observation({name: array(name) for name in memory}, reads)

    def launch(self, launch, memory, chance):
        kernel, ready = launch.kernel, []
        given = {name: memory[buffer] for name, buffer in launch.buffers.items()}
        scalars = {name: arg.item() for name, arg in launch.args.items() if name not in given}
        for group in _points(launch.groups):
            buffers = given | {array.name: [0] * array.count for array in kernel.shared}
            for number, local in enumerate(_points(kernel.workgroup)):
                ids = {"group_id": group, "local_id": local, "group_count": launch.groups, "lane_id": [number % 32]}
                ids["global_id"] = [g * size + x for g, size, x in zip(group, kernel.workgroup, local, strict=True)]
                lane = _Lane(self, ids, buffers, dict(scalars))
                ready.append(((group, number, lane.call(kernel.body)), None))
        waiting, persistence = defaultdict(list), chance.choice([0, 0, 0.5, 0.9])
        chance.shuffle(ready)
        while ready:
            lane, reply = ready.pop(-1 if chance.random() < persistence else chance.randrange(len(ready)))
            group, number, steps = lane
            try:
                node, operands = steps.send(reply)
            except StopIteration:
                continue
            if isinstance(node, n.Atomic):
                ready.append((lane, None))
                continue
            meeting = (group, None if isinstance(node, n.Barrier) else number // 32)
            waiting[meeting].append((number, lane, operands))
            if len(waiting[meeting]) == (kernel.group_size if meeting[1] is None else 32):
                _, lanes, rows = zip(*sorted(waiting.pop(meeting)), strict=True)
                replies = rows if meeting[1] is None else exact.across_warp(node.op, node.operand_type, rows)
                ready += zip(lanes, replies, strict=True)
        assert not waiting


def _points(extents):
    return [point[::-1] for point in itertools.product(*map(range, extents[::-1]))]


class _Lane:
    """Its methods are generators, which yield wherever another lane may run."""

    def __init__(self, device, ids, buffers, variables):
        self.device, self.ids, self.buffers, self.variables = device, ids, buffers, variables

    def call(self, body):
        try:
            yield from self.block(body)
        except Jump as jump:
            return jump.args[1]

    def values(self, nodes):
        found = []
        for node in nodes:
            found.append((yield from self.value(node)))
        return found

    def value(self, node):
        match node:
            case n.Const():
                return node.type.from_bits(node.bits).item()
            case n.Var():
                return self.variables[node.name]
            case n.Id():
                return self.ids[node.name][node.axis]
            case n.Len():
                return len(self.buffers[node.buffer])
            case n.Choose():
                return (yield from self.value(node.then if (yield from self.value(node.condition)) else node.otherwise))
            case n.Load():
                return self.buffers[node.buffer][(yield from self.value(node.index))]
            case n.Atomic():
                index, *operands = yield from self.values([node.index, *node.args])
                yield node, None
                return self.device.atomic(node, self.buffers[node.buffer], index, operands)
        operands = yield from self.values(node.args)
        if isinstance(node, n.Call):
            callee = _Lane(self.device, self.ids, self.buffers, dict(zip(node.params, operands, strict=True)))
            return (yield from callee.call(node.body))
        if node.op in WARP_OPS:
            return (yield node, operands)
        if node.op in APPROXIMATE:
            return self.device.approximate(node.op, *operands)
        if node.op == "bitcast":
            return np.array(operands, node.operand_type.dtype).view(node.type.dtype).item()
        if node.op == "cast":
            return exact.cast(node.type, *operands)
        return exact.evaluate(node.op, node.operand_type, *operands)

    def block(self, block):
        for node in block:
            match node:
                case n.Assign():
                    self.variables[node.name] = yield from self.value(node.value)
                case n.Store():
                    value, index = yield from self.values([node.value, node.index])
                    self.device.store(node, self.buffers[node.buffer], index, value)
                case n.Evaluate():
                    yield from self.value(node.value)
                case n.If():
                    yield from self.block(node.then if (yield from self.value(node.condition)) else node.otherwise)
                case n.For():
                    start, stop, step = yield from self.values([node.start, node.stop, node.step])
                    for counter in range(start, stop, -step if node.downward else step):
                        self.variables[node.name] = counter
                        if not (yield from self.trip(node.body)):
                            break
                case n.While():
                    while (yield from self.value(node.condition)) and (yield from self.trip(node.body)):
                        pass
                case n.Barrier():
                    yield node, None
                case _:
                    raise Jump(node, (yield from self.value(node.value)) if getattr(node, "value", None) else None)

    def trip(self, body):
        """Whether the loop goes on."""
        try:
            yield from self.block(body)
        except Jump as jump:
            if isinstance(jump.args[0], n.Return):
                raise
            return isinstance(jump.args[0], n.Continue)
        return True
