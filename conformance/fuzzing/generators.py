"""The generators of a campaign, and which of them draws each program."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lanediff.backends.descriptor import FrontEnd, Place
from lanediff.backends.emit.targets import capability
from lanediff.backends.registry import descriptor_of
from lanediff.generators.fuzz.choices import Seeded
from lanediff.generators.fuzz.language import generate as language
from lanediff.generators.fuzz.language.specimen import LanguageSpecimen
from lanediff.generators.fuzz.language.vocabulary import NAMES, Vocabulary
from lanediff.generators.fuzz.ptx import generate as ptx
from lanediff.generators.fuzz.ptx.palette import Vocabulary as PtxVocabulary
from lanediff.generators.fuzz.ptx.palette import excludable
from lanediff.generators.fuzz.ptx.specimen import PtxSpecimen
from lanediff.generators.fuzz.specimen import Specimen
from lanediff.generators.fuzz.steering import Worn
from lanediff.reference.errors import InputError, suggest
from lanediff.reference.language.support import Support
from lanediff.session.backends import ResolvedBackends

from .causes import Cause

PROGRAMS_A_JOB = 32
LANGUAGE_EVERY = 8  # with both generators, one job in so many is of the language, whose programs cost twice as much
HOPPER = 90
TURNS_A_SEED = 1_000_003
GENERATORS = (LanguageSpecimen.generator, PtxSpecimen.generator)


@dataclass(frozen=True)
class Generators:
    language: Vocabulary | None = None
    ptx: PtxVocabulary | None = None

    def draw(self, seed: int, number: int) -> Specimen:
        choices = Seeded(seed, number)
        if self.language and (not self.ptx or number // PROGRAMS_A_JOB % LANGUAGE_EVERY == 0):
            return LanguageSpecimen(language.generate(choices, self.language))
        assert self.ptx
        return PtxSpecimen(*ptx.generate(choices, self.ptx, turn=seed * TURNS_A_SEED + number))

    def avoiding(self, causes: Sequence[Cause]) -> Generators:
        def worn(generator: str) -> tuple[Worn, ...]:
            return tuple(cause.worn for cause in causes if cause.generator == generator)

        return Generators(
            self.language and replace(self.language, worn=worn(LanguageSpecimen.generator)),
            self.ptx and replace(self.ptx, worn=worn(PtxSpecimen.generator)),
        )


def check_names(generators: Sequence[str], excluded: Sequence[str]) -> None:
    for name in generators:
        if name not in GENERATORS:
            raise InputError(f"there is no generator `{name}`", suggest(name, GENERATORS))
    for name in excluded:
        if name not in NAMES and name not in excludable():
            message = f"`{name}` is not something that the fuzzer can leave out"
            raise InputError(message, suggest(name, [*NAMES, *sorted(excludable())]))


def generators_for(
    backends: ResolvedBackends, supports: Sequence[Support], names: Sequence[str], excluded: Sequence[str]
) -> Generators:
    """With no names, all that the backends can take."""
    objection = _objection_to_ptx(backends)
    if objection and PtxSpecimen.generator in names:
        raise objection
    generators = Generators()
    if not names or LanguageSpecimen.generator in names:
        vocabulary = Vocabulary().without(name for name in excluded if name in NAMES)
        for support in supports:
            vocabulary = vocabulary.within(support)
        generators = Generators(vocabulary)
    if not objection and (not names or PtxSpecimen.generator in names):
        generators = replace(generators, ptx=PtxVocabulary().without(excluded))
    return generators


def _objection_to_ptx(backends: ResolvedBackends) -> InputError | None:
    fix = "leave out `--generator ptx`."
    for spec, toolchain in backends.toolchains.items():
        backend = descriptor_of(spec.name)
        if backend.front_end is not FrontEnd.EMITTER:
            return InputError(f"`{spec.name}` is not there to test PTX", f"use `--backend ptx-O3`, or {fix}")
        if spec.fault:
            return InputError("a `--fault` changes only programs in the language", fix)
        arch = spec.target or (toolchain.arch if backend.place is Place.GPU else "")
        if arch and capability(arch) < HOPPER:
            return InputError(f"random PTX needs sm_{HOPPER} or later, and this is for {arch}", fix)
    return None
