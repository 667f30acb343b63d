"""The pytest plugin: `pytest --warpfit=mi300x` is a dry run that shows each finding under its test.

Under `python -m warpfit run --dry` it only keeps a failed comparison from failing its test.
"""

from __future__ import annotations

import re
from collections.abc import Generator
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

from . import _devices, _native
from ._dry.flags import FLAGS
from ._errors import Error, InvalidInput
from ._result import TritonResult

if TYPE_CHECKING:
    from ._dry.member import Member
    from ._dry.run import Outcome, Run

# Every pytest loads this file, so it keeps to what old ones have too.
_RUN = "_warpfit_run"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpfit", "a dry run of Triton launches, with no GPU")
    group.addoption("--warpfit", metavar="DEVICE", help="judge each launch for this GPU")
    for flag, keywords in FLAGS.items():
        group.addoption(f"--warpfit-{flag}", **keywords)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This is before the program's first import."""
    options = early_config.known_args_namespace
    if options.warpfit is None:
        if any(vars(options)[f"warpfit_{flag.replace('-', '_')}"] for flag in FLAGS):
            raise pytest.UsageError("warpfit: name a device too, as in --warpfit=mi300x")
        return
    from ._dry.member import Settings
    from ._dry.run import Run

    capture = early_config.pluginmanager.getplugin("capturemanager")
    try:
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            device = _devices.device(options.warpfit)
            # A worker of pytest-xdist is part of its controller's run already.
            if member := _member():
                if member.device != device:
                    raise InvalidInput(f"this is part of a dry run for {member.device.name}")
                return
            settings = Settings(
                options.warpfit_ignore or [],
                options.warpfit_compile_limit,
                options.warpfit_allow or [],
            )
            run = Run(device, options.warpfit_report or [], settings)
    except Error as error:
        raise pytest.UsageError(f"warpfit: {error}") from None
    setattr(early_config, _RUN, run)
    early_config.add_cleanup(run.close)


def pytest_configure(config: pytest.Config) -> None:
    if member := _member():
        config.pluginmanager.register(_Tests(config, member), "warpfit-tests")


def _member() -> Member | None:
    from ._dry.member import current

    return current()


def _without_echoes(result: TritonResult) -> TritonResult:
    """As the report at the end shows it."""
    broken = [own.rule for own in result.violations]
    distinct = [own for own in result.violations if not _native.is_echo(own.rule, broken)]
    return replace(result, violations=distinct)


class _Tests:
    def __init__(self, config: pytest.Config, member: Member) -> None:
        self._config, self._member = config, member
        self._shows_findings = config.getoption("warpfit") is not None
        self._results: dict[int, TritonResult] = {}
        self._launches_before = 0
        self._outcome: Outcome | None = None
        if self._shows_findings:
            member.listener = lambda result: self._results.update({id(result): result})

    def pytest_runtest_logstart(self) -> None:
        self._launches_before = self._member.launches

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed:
            self._excuse(item, call, report)
        if self._shows_findings and (call.when != "setup" or not report.passed):
            self._show(report)

    def _excuse(self, item: pytest.Item, call: pytest.CallInfo[None], report: Any) -> None:
        """After a launch, any error may follow from what the kernel did not compute."""
        error = call.excinfo.value if call.excinfo else AssertionError()
        first_line = str(error).strip().partition("\n")[0]
        cause = f"{type(error).__name__}: {first_line[:100]}"
        is_comparison = isinstance(error, AssertionError | pytest.fail.Exception)
        if is_comparison or self._member.launches > self._launches_before:
            report.outcome, report.wasxfail = "skipped", f"warpfit: stopped early by {cause}"
            self._member.ledger.note("stopped", f"{item.nodeid} ({type(error).__name__})")
        else:
            self._member.ledger.note("broken", f"{item.nodeid} ({cause})")

    def _show(self, report: Any) -> None:
        if self._member.session:
            self._member.session.settle()
        results, self._results = self._results.values(), {}
        # Launches that differ only in their sizes are one finding.
        texts = {re.sub(r"(?<![:\d])\d[\d,]*", "", str(own)): own for own in results}.values()
        failing = [str(_without_echoes(own)) for own in texts if own.violations]
        warned = [
            str(own)
            for own in texts
            if not own.violations and (own.undecided or any(w.help for w in own.warnings))
        ]
        if failing:
            vars(report).pop("wasxfail", None)
            report.outcome, report.longrepr = "failed", "\n\n".join([*failing, *warned])
        elif warned:
            report.sections.append(("warpfit", "\n\n".join(warned)))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._member.ledger.note("broken", f"{report.nodeid} (it cannot be imported)")

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        run: Run | None = getattr(self._config, _RUN, None)
        if run and not self._config.getoption("collectonly"):
            if exitstatus == pytest.ExitCode.INTERRUPTED and self._member.session:
                self._member.session.stop()
            # A test that failed left no other out, unless the session stopped for it.
            ran_all = exitstatus == pytest.ExitCode.TESTS_FAILED and not session.shouldfail
            self._outcome = run.finish(0 if ran_all else int(exitstatus))
            session.exitstatus = self._outcome.status

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._outcome:
            terminalreporter.section("warpfit")
            is_verbose = self._config.getoption("verbose") > 0
            terminalreporter.write(
                self._outcome.report.text(is_verbose, terminalreporter.hasmarkup)
            )
            for error in self._outcome.errors:
                terminalreporter.line(f"warpfit: {error}", red=True)
