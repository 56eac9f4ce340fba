"""The images that a stage trains and validates on."""

from dataclasses import dataclass

from fsl_core.data.decoded import Data
from fsl_core.data.images import Images
from fsl_core.interfaces.task import ClassCounts
from fsl_core.training.stage import Stage


@dataclass(frozen=True)
class TrainingData:
    """A run's splits, and one draw of the tested classes' shots if any stage trains on those."""

    data: Data
    novel_shots: Images | None = None

    @property
    def counts(self) -> ClassCounts:
        seen, novel = self.data["train"].names, self.novel_shots.names if self.novel_shots else ()
        return ClassCounts(len(seen), len(novel), seen + novel)

    def select(self, stage: Stage) -> Images:
        """Return the images that a stage's sampler draws from."""
        return self._join(self.data[stage.split].first(stage.images_per_class), stage)

    def list_known(self, stage: Stage | None = None) -> Images:
        """Return all training images of a stage's classes, or by default of the model's."""
        return self._join(self.data["train"], stage)

    def _join(self, seen: Images, stage: Stage | None) -> Images:
        is_joint = stage is None or stage.novel
        return seen.joined(self.novel_shots) if self.novel_shots and is_joint else seen
