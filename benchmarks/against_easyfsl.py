"""Our methods beside easyfsl's, on the same features and tasks: agreement and speed.

    pip install easyfsl
    python benchmarks/against_easyfsl.py centred_cosine_mini [a.b=value ...]

The tasks are 5-way with 15 queries a class, from the classes of the recipe's `evaluate.split`.
"""

import argparse
import tempfile
import time
from pathlib import Path

import torch
from easyfsl import methods as peer

from fsl_core import Episodes, Method, Support, run
from fsl_core.features.encoder import Encoder

CHUNK = 25
"""Tasks at once, which is about what the evaluator takes on a CPU."""
METHODS = {
    "finetune": {},
    "bd_cspn": {},
    "laplacian_shot": {},
    "tim": {},
    "pt_map": {"centring": 0},
}


def counterpart(method: Method) -> peer.FewShotClassifier:
    """easyfsl's method, with our settings."""
    ours = method.options
    if method.name == "bd_cspn":
        return peer.BDCSPN()
    if method.name == "laplacian_shot":
        return peer.LaplacianShot(
            inference_steps=ours.steps, knn=ours.neighbours + 1, lambda_regularization=ours.weight
        )
    if method.name == "pt_map":
        return peer.PTMAP(
            fine_tuning_steps=ours.steps,
            fine_tuning_lr=ours.lr,
            lambda_regularization=ours.sharpness,
            power_factor=1,
        )
    descent = {
        "fine_tuning_steps": ours.steps,
        "fine_tuning_lr": ours.lr / method.backbone.dim**0.5,
        "temperature": ours.scale,
    }
    if method.name == "finetune":
        return peer.Finetune(**descent)
    return peer.TIM(
        **descent,
        cross_entropy_weight=ours.shot_weight,
        conditional_entropy_weight=ours.conditional_weight,
    )


@torch.no_grad()
def compared(method: Method, shots: torch.Tensor, query: torch.Tensor) -> tuple[float, float]:
    """The percentage of equal answers, and how many times as fast ours is."""
    start = time.process_time()
    chunks = zip(shots.split(CHUNK), query.split(CHUNK), strict=True)
    ours = torch.cat([method.score(method.adapt(Support.of(s)), q).argmax(2) for s, q in chunks])
    our_seconds = time.process_time() - start
    other, theirs = counterpart(method), []
    labels = torch.arange(shots.shape[1]).repeat_interleave(shots.shape[2])
    start = time.process_time()
    for own_shots, own_query in zip(shots, query, strict=True):
        other.process_support_set(method.transform(own_shots.flatten(0, 1)), labels)
        theirs.append(other(method.transform(own_query)).argmax(1))
    seconds = time.process_time() - start
    return 100 * float((ours == torch.stack(theirs)).float().mean()), seconds / our_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--stages", type=Path, default=Path("runs/results/stages"))
    arguments = parser.parse_args()
    arguments.stages.mkdir(parents=True, exist_ok=True)
    print("| Method | Same answers, 1 / 5 shots | Times as fast |\n|---|---|---|")
    for name, options in METHODS.items():
        settings = [*arguments.overrides, f"method={ {'name': name, **options} }"]
        settings += ["tracker=none", "evaluate={tasks: 2, calibration_tasks: 0}"]
        with tempfile.TemporaryDirectory() as folder:
            done = run(arguments.recipe, settings, out=folder, shared_stages=arguments.stages)
        model, images, found = done.model, done.data[done.recipe.evaluate.split], []
        features = Encoder(model.method, model.runtime, cache=True).features(images)
        features = features.relu() if name == "pt_map" else features  # as easyfsl's would
        for shots in (1, 5):
            sizes = Episodes.Options(shots=shots, queries=15, tasks=arguments.tasks)
            tasks = Episodes(sizes, images.labels, [0]).draw(0)
            found.append(compared(model.method, features[tasks.support], features[tasks.query]))
        (same1, fast1), (same5, fast5) = found
        print(f"| `{name}` | {same1:.2f}% / {same5:.2f}% | {fast1:.1f} / {fast5:.1f} |", flush=True)


if __name__ == "__main__":
    main()
