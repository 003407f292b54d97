"""Runs the benchmarks and prints each figure beside its target. Exits with 1 if one is missed."""

import argparse
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import benchmarks
from benchmarks.harness import Bench

# These are parts of the harness, or have a command of their own.
_NOT_RUN = {"__main__", "harness", "history", "payloads", "traffic", "peers"}


def main() -> None:
    names = [
        module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name not in _NOT_RUN
    ]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"Default: all of {', '.join(names)}.")
    parser.add_argument("--scale", type=float, default=1, help="Shrinks the history and the durations.")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="Keeps the filled histories there, for later runs."
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    with Bench(options.scale, options.keep) as bench:
        for name in options.names or names:
            print(f"\n{name}", flush=True)
            import_module(f"benchmarks.{name}").run(bench)
    sys.exit(1 if bench.missed else 0)


main()
