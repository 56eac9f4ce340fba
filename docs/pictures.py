"""Draws images/problem.png from a finished run: `python docs/pictures.py RUN`, for `quickstart`."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fsl_core import Model, Results, prepare, read_json

CLASSES, MANY, SETTING = 3, 5, "test/5w1s"
SEEN, UNSEEN = "tab:blue", "tab:orange"


def main(run: Path) -> None:
    data, model = prepare(run / "recipe.yaml"), Model.load(run)

    def images(split: str, label: int) -> np.ndarray:
        return data[split].read(np.flatnonzero(data[split].labels == label))

    shots = {name: images("test", n)[:1] for n, name in enumerate(data["test"].classes[:CLASSES])}
    model = model.add_classes(shots)
    figure = Figure((11, 3.1), dpi=130, layout="constrained")
    many, few, asked, curve = figure.subfigures(1, 4, width_ratios=[5.2, 1.9, 3.4, 4.2])
    many.suptitle(f"{len(model.seen_classes)} seen classes:\nmany images of each", color=SEEN)
    few.suptitle("Unseen classes:\none image", color=UNSEEN)
    asked.suptitle("One classifier\nanswers for all")
    grids = (
        part.subplots(CLASSES, n, squeeze=False) for part, n in ((many, MANY), (few, 1), (asked, 2))
    )
    for label, (seen, shot, queries) in enumerate(zip(*grids, strict=True)):
        tested = [images("seen_test", label)[0], images("test", label)[1]]
        shown = [*images("train", label)[:MANY], images("test", label)[0], *tested]
        for axes, pixels in zip([*seen, *shot, *queries], shown, strict=True):
            axes.imshow(pixels.squeeze(), cmap="gray_r")
            axes.set(xticks=[], yticks=[])
        for axes, answer in zip(queries, model.predict(np.stack(tested)), strict=True):
            colour = UNSEEN if answer.label in shots else SEEN
            axes.yaxis.set_label_position("right")
            axes.set_ylabel(f"→ {answer.label}", color=colour, rotation=0, ha="left", size=13)
    draw_curve(curve, run)
    figure.savefig(Path(__file__).with_name("images") / "problem.png", metadata={"Software": None})


def draw_curve(part, run: Path) -> None:
    points, metrics = read_json(run / "figures.json", 1)["seen_unseen"], Results.load(run).metrics
    axes = part.subplots()
    part.suptitle("A bias trades\none group for the other")
    axes.plot(points[SETTING]["unseen"], points[SETTING]["seen"], color="0.4")
    for suffix, label, mark in (("", "as trained", "o"), ("_calibrated", "calibrated", "*")):
        x, y = (metrics[f"{SETTING}/{name}{suffix}"]["mean"] for name in ("u_to_su", "s_to_su"))
        axes.plot(x, y, mark, color="black", markersize=8, label=label)
    axes.set_xlabel("accuracy on unseen classes, %", color=UNSEEN)
    axes.set_ylabel("on seen classes, %", color=SEEN)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
