import json

import numpy as np
from torch import nn

from fsl_core import (
    Backbone,
    Callback,
    Dataset,
    Draw,
    Metric,
    Sampler,
    Split,
    Splits,
    Tracker,
    hookimpl,
)


class Perceptron(Backbone):
    """One layer on the pixels."""

    name = "perceptron"

    class Options(Backbone.Options):
        width: int = 64
        """D."""

    def __init__(self, options, preprocess):
        super().__init__(options, preprocess)
        self.layer = nn.Linear(preprocess.channels * preprocess.size**2, options.width)

    def forward(self, images):
        return self.layer(images.flatten(1)).tanh()


class Albums(Dataset):
    """Images in ROOT/{train,val,test}/CLASS/."""

    name = "albums"

    class Options(Dataset.Options):
        pattern: str = "*.jpg"
        """The files to take."""

    def read(self):
        def split(folder):
            files = {each.name: list(each.glob(self.options.pattern)) for each in folder.iterdir()}
            return Split.of_files(files, origin=folder)

        return Splits(*(split(self.root / name) for name in ("train", "val", "test")))


class Bootstrap(Sampler):
    """Batches drawn with replacement."""

    name = "bootstrap"

    class Options(Sampler.Options):
        images: int = 64
        """In a batch."""

    def draw(self, step):
        query = self.generator(step).integers(len(self.labels), size=(1, self.options.images))
        return Draw(np.zeros((1, 0), int), np.zeros((1, 0, 0), int), query)


class TopK(Metric):
    """How often the true class is among the first k of all."""

    name = "top_k"

    class Options(Metric.Options):
        k: int = 3
        """The ranks that count."""

    def measure(self, scored):
        return (scored.rank <= self.options.k).float().mean(-1)


class Announce(Callback):
    """Prints a line after each stage."""

    name = "announce"

    class Options(Callback.Options):
        word: str = "done"
        """What it says."""

    @hookimpl
    def fsl_stage_end(self, stage):
        print(stage, self.options.word)


class Journal(Tracker):
    """Appends each run's results to one file."""

    name = "journal"

    class Options(Tracker.Options):
        file: str = "journal.jsonl"
        """In the working directory."""

    @hookimpl
    def fsl_run_end(self, results):
        if results:
            with open(self.options.file, "a") as file:
                print(json.dumps(results.metrics), file=file)


@hookimpl
def fsl_components():
    return [Perceptron, Albums, Bootstrap, TopK, Announce, Journal]
