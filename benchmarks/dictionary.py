"""What a trained neural dictionary does to one-shot prototypes of the validation classes.

    python benchmarks/dictionary.py SWEEP_OR_RUN...

The residual is a synthesized weight minus its prototype, and its length is a part of the
prototype's. The shared part is that of its squared length which is the same for every image. Bases
in use are the perplexity of an image's attention.
"""

import argparse
from pathlib import Path

import torch

from fsl_core import Model, Protocol, Results, Support, check
from fsl_core.data.decoded import Data
from fsl_core.evaluation.scorer import Scorer
from fsl_core.evaluation.tasks import draw_tasks
from fsl_core.reporting.records import run_folders
from fsl_core.training.freezing import make_encoder

FAKE_NOVEL = Protocol("val", ways=5, shots=1, queries=10, tasks=2000, seed=0)
"""Tasks like those of meta-training, once they are drawn from its images."""
COLUMNS = ("Run", "Residual's length", "Shared part", "Bases in use", "Fake-novel U→U")


@torch.no_grad()
def row(folder: Path) -> str | None:
    """None for a run that has no bases."""
    plan = check(folder / "recipe.yaml")
    model = Model.load(folder, plan.runtime)
    method = model.method
    dictionary = getattr(method, "synthesizer", None)
    if not (hasattr(dictionary, "bases") and hasattr(dictionary, "key")):
        return None
    data = Data(plan.splits, plan.recipe.preprocess, plan.runtime)
    encoder = make_encoder(plan.recipe.last_stage, method, plan.runtime)
    shots = encoder.features(data["val"])
    residuals = method.adapt(Support.of(shots[:, None, None])).weights[:, 0] - shots
    attention = (shots @ dictionary.key(dictionary.bases).T).softmax(-1)
    length = (residuals.norm(dim=1) / shots.norm(dim=1)).mean()
    shared = residuals.mean(0).square().sum() / residuals.square().sum(1).mean()
    in_use = torch.special.entr(attention).sum(1).exp().mean()
    held_out = plan.recipe.held_out
    trained_on = data["seen_val"].first(held_out) if held_out else data["train"]
    tasks = draw_tasks(FAKE_NOVEL, plan.recipe.evaluate.sampler, trained_on.labels, 0, None)
    chunks = Scorer.of(encoder, trained_on).score(tasks)
    accuracy = 100 * torch.cat([scored.right for scored in chunks]).float().mean()
    name = Results.load(folder).provenance["name"]
    return f"| `{name}` | {length:.2%} | {shared:.1%} | {in_use:.1f} | {accuracy:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    rows = (row(Path(folder)) for folder in run_folders(parser.parse_args().runs)[0])
    print(f"| {' | '.join(COLUMNS)} |", "|---" * len(COLUMNS) + "|", *filter(None, rows), sep="\n")


if __name__ == "__main__":
    main()
