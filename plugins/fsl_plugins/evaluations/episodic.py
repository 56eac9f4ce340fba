"""Few-shot and generalized few-shot tasks (the CASTLE paper, B.2)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fsl_core import Bench, Evaluation, Measurement, Method, Protocol, Splits, fixed_shots
from fsl_plugins.evaluations.calibration import choose_bias
from fsl_plugins.evaluations.common import seen_class_problems, trained_labels

CALIBRATION_STREAM = 1_000_000


class Episodic(Evaluation):
    """Random N-way K-shot tasks, beside the seen classes where there are some, and calibrated."""

    name, uses_fixed_shots = "episodic", True
    uses_calibration = False

    def run(self, bench: Bench) -> Iterator[Measurement]:
        split, trained = self.settings.split, bench.method.counts.novel > 0
        metrics = [choice.build() for choice in self.settings.metrics]
        metrics = [each for each in metrics if bench.tests_seen(split) or not each.needs_seen]
        for protocol in self.settings.protocols():
            protocol = replace(protocol, stream=bench.draw)
            if trained:  # a bias from classes that weren't trained on says nothing about these
                shots = fixed_shots(bench.data[split], protocol.shots, bench.seed, bench.draw)
                labels = trained_labels(bench, len(shots))
                yield from bench.measure(protocol, metrics, shots=shots, trained_as=labels)
            else:
                calibratable = any(metric.calibratable for metric in metrics)
                bias = self._calibrate(bench, protocol) if calibratable else None
                yield from bench.measure(protocol, metrics, bias=bias)

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        settings, named = self.settings, splits.named()
        problems = settings.task_problems(named[settings.split], max(settings.ways))
        needs_seen = all(metric.component.needs_seen for metric in settings.metrics)
        if needs_seen and seen_class_problems(self, method, splits):
            problems.append(
                f"evaluate.metrics all need seen classes, which {method.name} can't be "
                "tested on here."
            )
        if self._calibrates(method, splits) and splits.val and splits.seen_val:
            problems += settings.task_problems(splits.val, 2)
        return problems

    def caveats(self, method: type[Method], splits: Splits) -> list[str]:
        if self._calibrates(method, splits) and not (splits.val and splits.seen_val):
            return ["There is no calibration, since the data has no validation images."]
        return []

    def list_keys(self, method: type[Method], splits: Splits) -> list[str]:
        tests_seen = not seen_class_problems(self, method, splits)
        metrics = [each.component for each in self.settings.metrics]
        names = [each.name for each in metrics if tests_seen or not each.needs_seen]
        if self._calibrates(method, splits):
            names += [f"{each.name}_calibrated" for each in metrics if each.calibratable]
        return [f"{each.key}/{name}" for each in self.settings.protocols() for name in names]

    def pairing(self, bench: Bench) -> dict[str, Any]:
        sampler, trained = self.settings.sampler.plain(), bench.method.counts.novel > 0
        return {"queries": self.settings.queries, "sampler": sampler, "fixed_shots": trained}

    def _calibrates(self, method: type[Method], splits: Splits) -> bool:
        calibratable = any(metric.component.calibratable for metric in self.settings.metrics)
        is_wanted = calibratable and self.settings.calibration_tasks > 0
        return is_wanted and not seen_class_problems(self, method, splits)

    def _calibrate(self, bench: Bench, protocol: Protocol) -> float | None:
        tasks = self.settings.calibration_tasks
        if not (tasks and "val" in bench.data and bench.tests_seen("val")):
            return None
        ways = min(protocol.ways, len(bench.data["val"].classes))
        on_val = replace(protocol, split="val", ways=ways, tasks=tasks, stream=CALIBRATION_STREAM)
        return choose_bias(bench.score(bench.episodes(on_val, True), "val", "seen_val"))
