"""Choosing among a stage's weights on validation tasks."""

from dataclasses import dataclass

from fsl_core.data.images import Data, Images
from fsl_core.evaluation.bench import measure
from fsl_core.evaluation.metric import Metric
from fsl_core.evaluation.protocol import VALIDATION_STREAM, Protocol, TaskSettings
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.tasks import draw_tasks
from fsl_core.methods.method import Method
from fsl_core.model.encoder import Encoder
from fsl_core.model.trunk import Trunk
from fsl_core.training.stage import Stage


@dataclass(frozen=True)
class Validator:
    metric: Metric
    protocol: Protocol
    settings: TaskSettings
    data: Data
    train: Images
    """What a method is prepared on."""
    cache: bool
    """Whether the backbone is frozen, so that one validation's features serve the next."""

    @classmethod
    def of(
        cls, stage: Stage, settings: TaskSettings, data: Data, train: Images
    ) -> "Validator | None":
        if stage.select is None or stage.select.metric is None:
            return None
        select = stage.select
        ways, shots = min(select.ways, len(data["val"].classes)), stage.validation_shots
        protocol = Protocol(
            "val", ways, shots, settings.queries, select.tasks, 0, VALIDATION_STREAM
        )
        metric = stage.select.metric.build()
        return cls(metric, protocol, settings, data, train, "backbone" in stage.freeze)

    def measure(self, method: Method, trunk: Trunk | None) -> float:
        encoder, seen = Encoder(method.eval(), self.train.runtime, self.cache, trunk), None
        if self.metric.needs_seen:
            method.prepare(encoder.examples(self.train))
            seen = self.data["seen_val"]
        val, protocol = self.data["val"], self.protocol
        tasks = draw_tasks(protocol, self.settings.sampler, val.labels, len(seen or ()), None)
        chunks = Scorer(encoder, val, seen).score(tasks, share_of=protocol.tasks)
        return float(measure(chunks, protocol, [self.metric])[0].values.mean())
