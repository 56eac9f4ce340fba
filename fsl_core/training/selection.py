"""Choosing among a stage's weights on validation tasks."""

from dataclasses import dataclass

from fsl_core.components.choice import Choice
from fsl_core.data.decoded import Data
from fsl_core.data.images import Images
from fsl_core.episodes.sampler import Sampler
from fsl_core.evaluation.bench import measure
from fsl_core.evaluation.metric import Metric
from fsl_core.evaluation.protocol import VALIDATION_STREAM, Protocol, TaskSettings
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.tasks import draw_tasks
from fsl_core.features.encoder import Encoder
from fsl_core.training.stage import Stage


@dataclass(frozen=True)
class Validator:
    """Measures a method on the same validation tasks each time."""

    metric: Metric
    protocol: Protocol
    sampler: Choice[Sampler]
    data: Data
    known: Images
    """The training images that the method is prepared on."""

    @classmethod
    def of(
        cls, stage: Stage, settings: TaskSettings, data: Data, known: Images
    ) -> "Validator | None":
        """Make a stage's validator, or None if the stage selects no weights."""
        if stage.select is None or stage.select.metric is None:
            return None
        ways, shots = min(stage.select.ways, len(data["val"].classes)), stage.validation_shots
        queries, tasks = settings.queries, stage.select.tasks
        protocol = Protocol("val", ways, shots, queries, tasks, 0, VALIDATION_STREAM)
        return cls(stage.select.metric.build(), protocol, settings.sampler, data, known)

    def measure(self, encoder: Encoder) -> float:
        """Return the metric's mean for the encoder's method, which is left in evaluation mode."""
        encoder.method.eval()
        val, seen, protocol = self.data["val"], None, self.protocol
        if self.metric.needs_seen:
            encoder.method.prepare(encoder.examples(self.known))
            seen = self.data["seen_val"]
        tasks = draw_tasks(protocol, self.sampler, val.labels, len(seen or ()), None)
        chunks = Scorer.of(encoder, val, seen).score(tasks, share_of=protocol.tasks)
        return float(measure(chunks, protocol, [self.metric])[0].values.mean())
