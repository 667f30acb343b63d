"""`python -m warpfit run script.py`: runs a program with every Triton kernel made portable."""

from __future__ import annotations

import argparse
import importlib.util
import os
import runpy
import sys

from . import Error, __version__, _native, enable


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m warpfit")
    parser.add_argument("--version", action="version", version=f"warpfit {__version__}")
    run = parser.add_subparsers(required=True, metavar="run").add_parser(
        "run",
        help="run a program with every Triton kernel made portable",
        epilog="WARPFIT_ALSO names extra targets too, and WARPFIT_RECORD a file for the launches.",
    )
    run.add_argument("--also", metavar="DEVICES", help="extra targets, with commas between them")
    run.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    run.add_argument("program", nargs=argparse.PARSER, help="a script, and its own arguments")
    return parser


def main() -> None:
    """Exits with the program's status, or with 2 if the program could not be started."""
    parser = _parser()
    options = parser.parse_args()
    program = options.program[0]
    if options.is_module:
        package = program.partition(".")[0]
        if not package or importlib.util.find_spec(package) is None:
            parser.exit(2, f"warpfit: there is no module {program}\n")
    elif not os.path.exists(program):
        parser.exit(2, f"warpfit: there is no file {program}\n")
    elif not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(program))
    try:
        _native.extra_targets()
        enable(also=options.also)
    except Error as error:
        parser.exit(2, f"warpfit: {error}\n")
    from ._triton.gate import has_loaded

    sys.argv = options.program
    try:
        if options.is_module:
            runpy.run_module(program, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(os.path.abspath(program), run_name="__main__")
    finally:
        if not has_loaded.is_set():
            print("warpfit: no Triton launch was checked in this process", file=sys.stderr)


if __name__ == "__main__":
    main()
