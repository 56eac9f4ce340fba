"""Keeps results/*.json, and the pages in docs/results/, which are made from them.

python benchmarks/results page                only rewrite the pages
python benchmarks/results run [SWEEP ...]     repeat the recorded commands; by default, all
python benchmarks/results whole [SWEEP ...]   run sweeps with no option; by default, all
python benchmarks/results record FOLDER ...   take in sweeps that were run by hand
"""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import measured
from page import render

from fsl_core import UserError
from fsl_core.recipe.catalogue import builtin_sweeps

RUNS = Path("runs/results")


def run(name: str, whole: bool) -> Path:
    """Into a folder that a second call goes on with."""
    recorded = [] if whole else measured.distinct(measured.load(name), "command")
    folder = RUNS / (name if recorded else f"{name}-whole")
    for command in recorded or [f"fsl sweep {name}"]:
        where = ["--out", str(folder), "--stages", str(RUNS / "stages"), "--resume"]
        arguments = [sys.executable, "-m", "fsl_core", *shlex.split(command)[1:], *where]
        if subprocess.run(arguments).returncode:
            raise UserError(f"the sweep {name} failed, so its figures are left as they were.")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("page", "run", "whole", "record"))
    parser.add_argument("names", nargs="*", metavar="SWEEP or FOLDER")
    arguments = parser.parse_args()
    action, problems = arguments.action, []
    if action == "page" and arguments.names:
        parser.error("page takes no names")
    every = {"run": measured.names(), "whole": list(builtin_sweeps())}
    for name in arguments.names or every.get(action, []):
        try:
            measured.record(Path(name) if action == "record" else run(name, action == "whole"))
        except UserError as error:
            problems.append(f"error: {error}\n")
    for path, text in render().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
    parser.exit(2 if problems else 0, "".join(problems))


if __name__ == "__main__":
    main()
