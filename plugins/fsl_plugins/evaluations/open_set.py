"""Few-shot open-set recognition (Liu et al. 2020): some queries are of none of a task's classes."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from pydantic import PositiveInt
from torch import Tensor

from fsl_core import Bench, Draw, Evaluation, Measurement, Method, Scored, Splits, ops


class OpenSet(Evaluation):
    """Tasks with further classes that give queries but no shots: accuracy, and AUROC."""

    name = "open_set"

    class Options(Evaluation.Options):
        unknown: PositiveInt = 5
        """How many unknown classes give queries in each task."""

    options: Options

    def run(self, bench: Bench) -> Iterator[Measurement]:
        for protocol in self.settings.protocols():
            ways, wider = protocol.ways, protocol.ways + self.options.unknown
            tasks = (
                Draw(each.classes[:, :ways], each.support[:, :ways], each.query)
                for each in bench.episodes(replace(protocol, ways=wider), with_seen=False)
            )
            found = torch.cat([_figures(scored) for scored in bench.score(tasks, protocol.split)])
            setting = {"tasks": "open", "ways": ways, "shots": protocol.shots}
            for name, values in zip(("u_to_u", "auroc", "auroc_margin"), found.T, strict=True):
                yield Measurement(protocol.split, setting, name, 100 * values)  # type: ignore[arg-type]

    def problems(self, method: type[Method], splits: Splits) -> list[str]:
        ways = max(self.settings.ways) + self.options.unknown
        problems = self.settings.task_problems(splits.named()[self.settings.split], ways)
        cause = f"open_set adds {self.options.unknown} unknown classes."
        return [f"{each} {cause}" for each in problems]


def _figures(scored: Scored) -> Tensor:
    """[T,3]: accuracy on the known queries, and AUROC by two scores of how unknown a query is."""
    best, second = scored.unseen.topk(2).values.unbind(-1)
    areas = (ops.auroc(each, scored.is_unknown) for each in (scored.unknownness, second - best))
    return torch.stack([scored.unseen_mean(scored.right), *areas], 1).cpu()
