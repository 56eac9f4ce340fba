"""The `fsl` command. Each module's `app` has one kind of subcommand.

A command parses and prints, and imports the work only when it runs.
"""

import errno
import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

from typer import Exit, Option, Typer

from fsl_core.allocator import keep_freed_memory
from fsl_core.cli import (
    cache,
    classifier,
    components,
    data,
    experiments,
    labelling,
    serving,
    sweeps,
)
from fsl_core.console import error
from fsl_core.errors import RunError, UserError
from fsl_core.version import VERSION

MAX_PROBLEMS_SHOWN = 50

app = Typer(
    help="Few-shot and generalized few-shot image classification. "
    "Add --debug to any command for tracebacks.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in (labelling, classifier, serving, experiments, sweeps, components):
    app.add_typer(_module.app)
app.add_typer(data.app, name="data")
app.add_typer(cache.app, name="cache")


def _print_version(asked: bool) -> None:
    if asked:
        print(VERSION)
        raise Exit


_VERSION = Option("--version", callback=_print_version, is_eager=True, help="Print the version.")


@app.callback()
def _options(version: Annotated[bool, _VERSION] = False) -> None:
    keep_freed_memory()


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0 on success, 2 on a user's mistake, and 1 on anything else."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app([argument for argument in arguments if argument != "--debug"], prog_name="fsl")
    except SystemExit as exit:
        if exit.code != 128 + signal.SIGINT:
            raise
        print("Interrupted.", file=sys.stderr)
        sys.exit(1)
    except Exception as failure:
        if "--debug" in arguments:
            raise
        problems = _explain(failure)
        for problem in problems[:MAX_PROBLEMS_SHOWN]:
            error(problem)
        if len(problems) > MAX_PROBLEMS_SHOWN:
            error(f"and {len(problems) - MAX_PROBLEMS_SHOWN} more.")
        sys.exit(2 if isinstance(failure, UserError) else 1)
    finally:
        signal.signal(signal.SIGTERM, previous)


def _explain(failure: Exception) -> list[str]:
    if isinstance(failure, UserError):
        return list(failure.problems)
    if isinstance(failure, RunError):
        return [str(failure)]
    if isinstance(failure, OSError) and failure.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return [f"the disk is full ({failure.strerror}). Free some space; a run can then --resume."]
    text = str(failure).lower()
    if isinstance(failure, MemoryError) or "out of memory" in text or "allocate memory" in text:
        return ["out of memory. Draw fewer images in each step, and raise the stage's accumulate."]
    return [f"{type(failure).__name__}: {failure} (--debug shows the traceback)"]
