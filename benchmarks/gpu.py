"""All that waits for a GPU, as one command to repeat until it says that it is done.

    python benchmarks/gpu.py [--minutes 9] [--out runs/gpu] [--rehearse] [a.b=value ...]

It checks the GPU's results against the CPU's, times the GPU rows of benchmarks/speed, and trains
and tests castle_mini and best_mini. It needs miniImageNet in FSL_DATA. Each part is written to
results/ as it ends. When its minutes are up it saves its step and exits with 75.

On a machine with no network, install fsl's own wheel with `--no-deps`, since the built-in plugins
are found by its entry points. Bring wheels of whichever dependencies the machine lacks: usually
lazy-loader, platformdirs and pydantic, with pydantic-core, annotated-types and typing-inspection.
The large ones aren't needed here: imagecodecs, mlflow, python-calamine and sqlalchemy.
"""

import argparse
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from fsl_core import Results, UserError, evaluate, run, sweep
from fsl_core.files import write_text
from fsl_core.runtime import Runtime

sys.path += [str(Path(__file__).with_name(folder)) for folder in ("results", "speed")]
import measured
from rows import GPU_ROWS

NOT_DONE = 75
MAX_GAP = {"float32": 0.2, "bfloat16": 1.0}
"""Points between a mean on the GPU and the same one on the CPU, in float32."""
METHODS = ("castle", "protonet", "whitened_views")
BRIEF = ["stages.pretrain.steps=100", "stages.meta.steps=20", "evaluate={ways: 5, tasks: 500}"]
TINY = [
    "dataset.limit=8",
    "stages.pretrain={steps: 2, sampler: {size: 8}, select: null}",
    "stages.meta={steps: 2, sampler: {ways: 5, queries: 1, seen_queries: 4}, select: null}",
    "evaluate={ways: 5, queries: 2, tasks: 50, calibration_tasks: 10}",
]


class Session:
    def __init__(self, out: Path, overrides: list[str], rehearse: bool) -> None:
        self.out, self.rehearse, self.device = out, rehearse, "cpu" if rehearse else "cuda"
        shorter = TINY if rehearse else []
        self.overrides = ["tracker=none", f"device={self.device}", *shorter, *overrides]
        self.hardware = Runtime.choose(self.device).describe()["name"]

    def parts(self) -> dict[str, Callable[[], str]]:
        """The quickest come first, so that a fault shows before the long work."""
        return {
            **{f"check_{name}": partial(self.check, name) for name in METHODS},
            **{row.__name__: partial(self.time, row) for row in GPU_ROWS},
            **{name: partial(self.train, name) for name in ("castle", "best")},
        }

    def check(self, method: str) -> str:
        """Train briefly on the GPU, and test those weights on both devices."""
        settings = [*(TINY if self.rehearse else BRIEF), f"method={method}", "tracker=none"]
        with tempfile.TemporaryDirectory() as scratch:
            trained = run("quickstart", [*settings, f"device={self.device}"], out=f"{scratch}/run")

            def tested(name: str, device: str, precision: str) -> Results:
                where = [f"device={device}", f"precision={precision}"]
                return evaluate(trained.folder, where, out=f"{scratch}/{name}").results

            cpu = tested("cpu", "cpu", "float32").metrics
            found = {each: tested(each, self.device, each).metrics for each in MAX_GAP}
        gaps = {
            precision: max(abs(metrics[key]["mean"] - cpu[key]["mean"]) for key in cpu)
            for precision, metrics in found.items()
        }
        slack = 10 if self.rehearse else 1  # its few queries are mostly near ties
        cells = [
            f"{gap:.2f} in {precision}" + " (**too far**)" * (gap > slack * MAX_GAP[precision])
            for precision, gap in gaps.items()
        ]
        return f"| `{method}`: the most points from the CPU in any metric | {', '.join(cells)} |"

    def time(self, row: Callable[[Path, float], str]) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            return f"| {row.__doc__} | {row(Path(scratch), 0.001 if self.rehearse else 1)} |"

    def train(self, variant: str) -> str:
        folder = self.out / "castle_table1"
        where = {"out": folder, "stages": self.out / "stages", "resume": True}
        # `best` has no meta stage for a rehearsal to shorten.
        overrides = [o for o in self.overrides if variant != "best" or "stages.meta" not in o]
        if failed := sweep("castle_table1", overrides, seeds=[0], only=[variant], **where).failed:
            raise UserError(*failed.values())
        measured.record(folder)
        return f"| `{variant}` on miniImageNet | in castle_table1.json |"

    def run(self, time_is_up: threading.Event) -> bool:
        """Whether every check passed."""
        lines = [f"On {self.hardware}, with torch {torch.__version__}.\n", "| Work | Result |"]
        lines.append("|---|---|")
        for name, part in self.parts().items():
            if not (done := self.out / f"{name}.txt").exists():
                if time_is_up.is_set():  # Python drops an interrupt that lands in a finaliser
                    raise KeyboardInterrupt
                write_text(done, part())
            lines.append(done.read_text("utf-8"))
            write_text(measured.FOLDER / "gpu.md", "\n".join(lines) + "\n")
        print(*lines, sep="\n")
        return not any("too far" in line for line in lines)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", help="for castle_mini and best_mini")
    parser.add_argument("--minutes", type=float, default=9)
    parser.add_argument("--out", type=Path, help="for the work so far")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, in miniature")
    given = parser.parse_args(arguments)
    out = given.out or Path("runs", "gpu-rehearsal" if given.rehearse else "gpu")
    if given.rehearse:  # whose figures mean nothing
        measured.FOLDER = out / "results"
    alarm = threading.Timer(60 * given.minutes, signal.raise_signal, [signal.SIGINT])
    # A shell starts background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    alarm.start()
    try:
        passed = Session(out, given.overrides, given.rehearse).run(alarm.finished)
    except KeyboardInterrupt:
        print(f"Not done yet. Keep {out}, and repeat the command.", file=sys.stderr)
        return NOT_DONE
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    finally:
        alarm.cancel()
        signal.signal(signal.SIGINT, previous)
    print(f"Done. The figures are in {measured.FOLDER}; `make results` rewrites the page.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
