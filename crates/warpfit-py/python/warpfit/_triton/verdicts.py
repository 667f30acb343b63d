"""Judges one call of a dry run: a launch, or one for each configuration of an autotuner."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .. import _native
from .._planner import ask
from .._result import Caution, Dim3, TritonResult, from_json
from .advice import MEMORY_RULES
from .builds import Build
from .fit import Fitted, Stated
from .refusals import Refusal

#: Triton raises `OutOfResources` for these, before it launches.
RESOURCE_RULES = {*MEMORY_RULES, "threads-per-block", "block-dim", "launch-bounds", "registers"}
#: What its autotuner catches.
PASSED_OVER = frozenset({"OutOfResources", "CompileTimeAssertionFailure", "PTXASError"})


@dataclass(frozen=True)
class Config:
    """One of an autotuner's configurations."""

    values: dict[str, Any] = field(compare=False)
    #: What tells it from the others.
    label: str


@dataclass(frozen=True)
class Attempt:
    """One launch, without its tensors."""

    build: Build
    programs: Dim3
    #: The integers among the arguments. Once it is built, those that its indices depend on.
    args: tuple[Any, ...] | None
    #: The options that the target lacks. It was compiled without them.
    lacking: tuple[Refusal, ...] = ()
    config: Config | None = None


@dataclass(frozen=True)
class Call:
    attempts: tuple[Attempt, ...]
    site: str | None
    #: Where the program last read a value that no kernel computed.
    guessed_at: str | None
    #: The names of the errors that the program handles here.
    expected: frozenset[str] = frozenset()


@dataclass(eq=False)
class Judged:
    """One attempt's result, and what the report needs to come to the same."""

    attempt: Attempt
    result: TritonResult
    keys: dict[str, Any]
    fitted: Fitted | None
    refusals: list[Refusal]
    advice: str | None = None
    #: What it is called, if the program goes on without it.
    spare: str | None = None

    @property
    def errors(self) -> frozenset[str]:
        """The names of the error that the launch would raise on the target."""
        if self.refusals:
            return self.refusals[0].errors
        rules = {violation.rule for violation in self.result.violations}
        is_portable = self.attempt.build.recipe.is_portable
        lacks_resources = rules & RESOURCE_RULES or (rules and is_portable)
        return frozenset({"OutOfResources"} if lacks_resources else ())


@dataclass(frozen=True)
class Verdict:
    """A call's result, the attempt that stands for it, and all that the report is to show."""

    result: TritonResult
    chosen: Judged
    shown: list[Judged]


def judge(call: Call) -> Verdict:
    """The attempts' builds must be finished."""
    each = [_judge(attempt, call) for attempt in call.attempts]
    failing = [own for own in each if own.result.violations]
    skipped = [own for own in failing if own.attempt.config and own.errors & PASSED_OVER]
    fatal = [own for own in failing if own not in skipped]
    running = [own for own in each if not own.result.violations]
    chosen = next(iter([*fatal, *(own for own in running if own.result.ok), *running, *each]))
    if chosen.result.violations and chosen.errors & call.expected:
        chosen.spare = "a launch whose error the program handles"
    elif any(violation.rule in MEMORY_RULES for violation in chosen.result.violations):
        _advise(chosen)

    spares = _name_spares([own for own in skipped if own is not chosen])
    for own in failing:
        is_spare = own is not chosen and own in skipped
        own.attempt.build.mark_spare(_name([own]) if is_spare else own.spare)
    result = chosen.result
    if chosen.attempt.config:
        warnings = [*result.warnings, *(_warning(own, call.site) for own in spares)]
        result = replace(result, warnings=warnings, configs=[own.result for own in each])
    others = [own for own in [*fatal, *running] if own is not chosen]
    return Verdict(result, chosen, [chosen, *others, *spares])


def _judge(attempt: Attempt, call: Call) -> Judged:
    build, recipe = attempt.build, attempt.build.recipe
    refusals = [*attempt.lacking, *filter(None, [build.refusal])]
    stated: Stated | None = attempt.args
    if build.fitted:
        route = build.fitted.route(attempt.programs, stated)
        fitted, result = route.fitted, route.result
        keys = fitted.compiled_keys(route.programs) | {"args": stated}
        smem, stages = fitted.compiled.metadata.shared, fitted.num_stages
    else:
        keys = recipe.keys() | {"grid": attempt.programs}
        result = ask(_native.plan if recipe.is_portable else _native.check, keys, recipe.device)
        if result.launches:
            keys |= {"grid": result.launches[0].grid, "num_warps": result.num_warps}
        fitted, smem, stages = None, 0, recipe.num_stages

    doubt = build.doubt
    # A size of zero makes an empty grid, or a tile that does not compile.
    is_degenerate = 0 in attempt.programs or (build.refusal and 0 in recipe.constants.values())
    if call.guessed_at and is_degenerate:
        doubt = f"its size may follow from a value that nothing computed, read at {call.guessed_at}"
        refusals = [*attempt.lacking]
    if refusals:
        violations = [*result.violations, *(own.violation(recipe.device) for own in refusals)]
        result = replace(
            result, verdict="fails", violations=violations, launches=[], launch_count=0
        )
    elif doubt and not result.violations:
        result = replace(result, verdict="unknown", undecided=doubt)
    config = attempt.config.values if attempt.config else None
    full = TritonResult(
        **vars(result),
        kernel=recipe.name,
        smem=smem,
        num_stages=stages,
        config=config,
        site=call.site,
    )
    return Judged(attempt, full, keys | {"site": call.site}, fitted, refusals)


def _advise(judged: Judged) -> None:
    judged.advice = judged.attempt.build.advice
    violations = [
        replace(own, help=judged.advice) if judged.advice and own.rule in MEMORY_RULES else own
        for own in judged.result.violations
    ]
    judged.result = replace(judged.result, violations=violations)


def _name(tuned: Sequence[Judged]) -> str:
    labels = "; ".join(own.attempt.config.label for own in tuned if own.attempt.config)
    return f"the autotune configuration{'s' if tuned[1:] else ''} ({labels})"


def _name_spares(skipped: Sequence[Judged]) -> list[Judged]:
    """One of each set of configurations that fail alike, named for them all."""
    alike = defaultdict(list)
    for own in skipped:
        alike[own.result.violations[0].message].append(own)
    for group in alike.values():
        group[0].spare = _name(group)
    return [first for first, *_ in alike.values()]


def _warning(spare: Judged, site: str | None) -> Caution:
    first = spare.result.violations[0]
    text = _native.spare_warning(spare.spare or "", first.rule, first.message, site)
    warning: Caution = from_json(Caution, json.loads(text))
    return warning
