"""Run suites: ``python -m benchmarks [SUITE | SUITE:PART ...]``, or all of them.

A suite lists its parts in ``PARTS``: functions that yield rows. Each part's rows are kept under
``build/benchmarks``, from where ``python -m benchmarks.publish`` writes the docs page.
"""

import json
import pkgutil
import sys
from dataclasses import asdict
from importlib import import_module

from benchmarks import suites
from benchmarks.harness import BUILD

VERDICTS = {True: "met", False: "MISSED", None: ""}


def run(selection: str) -> None:
    name, _, only = selection.partition(":")
    parts = {part.__name__: part for part in import_module(f"benchmarks.suites.{name}").PARTS}
    for part in [only] if only else parts:
        print(f"# {name}:{part}", flush=True)
        rows = []
        for row in parts[part]():
            rows.append(asdict(row))
            cells = row.job, row.ours, row.peer, row.result, row.target, VERDICTS[row.met]
            print(" | ".join(filter(None, cells)), flush=True)
        BUILD.mkdir(parents=True, exist_ok=True)
        (BUILD / f"{name}.{part}.json").write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    for selection in sys.argv[1:] or [
        suite.name for suite in pkgutil.iter_modules(suites.__path__)
    ]:
        run(selection)
