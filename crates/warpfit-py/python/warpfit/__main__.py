"""`python -m warpfit run script.py`: repairs a program's Triton launches, or judges them dry."""

from __future__ import annotations

import argparse
import importlib.util
import os
import runpy
import signal
import sys
import threading
import traceback
from collections.abc import Callable

from . import Error, __version__, _children, _devices, _native, enable
from ._dry.flags import FLAGS
from ._dry.member import Settings
from ._dry.run import INTERRUPTED, Run

_EPILOG = """\
WARPFIT_ALSO names extra targets too, and WARPFIT_RECORD a file for the launches.

Exit status: the program's own. With --dry: 1 if a launch fails; else 2, or the program's own
above 1, if it could not run; else 3 if no launch was judged."""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m warpfit")
    parser.add_argument("--version", action="version", version=f"warpfit {__version__}")
    run = parser.add_subparsers(required=True, metavar="run").add_parser(
        "run",
        help="run a program with every Triton kernel made portable, or dry for another GPU",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    run.add_argument("--also", metavar="DEVICES", help="extra targets, with commas between them")
    run.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    run.add_argument("program", nargs=argparse.PARSER, help="a script, and its own arguments")
    dry = run.add_argument_group("with no GPU")
    dry.add_argument("--dry", metavar="DEVICE", help="compile and judge each launch for this GPU")
    for flag, keywords in FLAGS.items():
        dry.add_argument(f"--{flag}", **keywords)
    dry.add_argument("--all", action="store_true", help="cut no list of the report short")
    return parser


def main() -> None:
    """Exits with 2 if the program could not be started."""
    parser = _parser()
    if sys.argv[1:2] in (["check"], ["plan"], ["port"], ["watch"], ["inspect"], ["devices"]):
        parser.exit(
            2, f"warpfit: that is the command `warpfit {sys.argv[1]}`, with no `python -m`\n"
        )
    options = parser.parse_args()
    program = options.program[0]
    for flag in [*FLAGS, "all"] if options.dry is None else ():
        if vars(options)[flag.replace("-", "_")]:
            parser.exit(2, f"warpfit: --{flag} needs --dry DEVICE\n")
    if options.dry is not None and options.also:
        parser.exit(2, "warpfit: a dry run has one target, so run it once for each\n")
    if options.is_module:
        package = program.partition(".")[0]
        if not package or importlib.util.find_spec(package) is None:
            parser.exit(2, f"warpfit: there is no module {program}\n")
    elif not os.path.exists(program):
        parser.exit(2, f"warpfit: there is no file {program}\n")
    elif not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(program))
    try:
        run = _live(options) if options.dry is None else _dry(options)
    except Error as error:
        parser.exit(2, f"warpfit: {error}\n")
    run()


def _live(options: argparse.Namespace) -> Callable[[], None]:
    _native.extra_targets()
    also = _devices.several(options.also)
    enable(also=also)

    def run() -> None:
        with _children.inheriting(also) as folder:
            try:
                _execute(options)
            finally:
                if not _children.has_checked(folder):
                    print("warpfit: no Triton launch was checked", file=sys.stderr)

    return run


def _dry(options: argparse.Namespace) -> Callable[[], None]:
    settings = Settings(options.ignore or [], options.compile_limit, options.allow or [])
    dry, process = Run(_devices.device(options.dry), options.report or [], settings), os.getpid()

    signals: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        if process != os.getpid() and number == signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        # The program may catch it, as pytest does.
        signals.append(number)
        raise KeyboardInterrupt

    def run() -> None:
        # A CI job that runs out of time still gets its report.
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, interrupt)
        status = _status_of(options)
        if process != os.getpid():
            sys.exit(status)
        outcome = dry.finish(INTERRUPTED if signals else status)
        has_colour = sys.stderr.isatty() and not os.environ.get("NO_COLOR")
        sys.stdout.flush()
        print(f"\n{outcome.report.text(options.all, has_colour)}", end="", file=sys.stderr)
        for problem in outcome.errors:
            print(f"warpfit: {problem}", file=sys.stderr)
        sys.exit(outcome.status)

    return run


def _execute(options: argparse.Namespace) -> None:
    sys.argv = options.program
    try:
        if options.is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
    except KeyboardInterrupt:
        raise
    except BaseException:
        _wait_for_the_rest()
        raise
    _wait_for_the_rest()


def _wait_for_the_rest() -> None:
    """As Python does at exit: the program is not over until its threads and processes are."""
    threading._shutdown()  # type: ignore[attr-defined]
    if multiprocessing := sys.modules.get("multiprocessing"):
        for child in multiprocessing.active_children():
            if not child.daemon:
                child.join()


def _status_of(options: argparse.Namespace) -> int:
    """Runs the program. A failed assertion is 1, and any other error 2."""
    try:
        _execute(options)
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return int(ending.code or 0) & 0xFF
        print(ending.code, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals.get("__package__") == __package__:
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        return 1 if isinstance(error, AssertionError) else 2
    return 0


if __name__ == "__main__":
    main()
