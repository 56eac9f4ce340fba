"""Migrations of results.json."""

import re
from pathlib import Path
from typing import Any

from fsl_core.privacy import shareable

DETAIL = ("s_to_s", "s_to_su", "u_to_su", "acc", "delta", "hm_map", "ausuc")


def upgrade_1_to_2(results: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Describe each result from its key, which was all that format 1 had."""
    described = {key: _describe(key, results["provenance"]) for key in results["metrics"]}
    return results | {"descriptions": described}


def upgrade_2_to_3(results: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Take paths and the names of photos out. Which code made the results is unknown."""
    about = results["provenance"]
    private = {key: about[key] for key in ("backbone", "protocol", "caveats") if key in about}
    return results | {"provenance": {"code": {}} | about | shareable(private)}


def _describe(key: str, provenance: dict[str, Any]) -> dict[str, Any]:
    split, _, rest = key.partition("/")
    label, _, name = rest.partition("/")
    metric, tasks = name.removesuffix("_calibrated"), {}
    setting: dict[str, int | str] = {"label": label}
    if match := re.fullmatch(r"(\d+)w(\d+)s", label):
        setting = {"ways": int(match[1]), "shots": int(match[2])}
        protocol = provenance.get("protocol", {})
        tasks = {option: protocol.get(option) for option in ("queries", "sampler")}
        tasks["fixed_shots"] = provenance.get("trained_on_novel")
    elif match := re.fullmatch(r"(all|later|seen)(\d+)s", label):
        setting = {"classes": match[1], "shots": int(match[2])}
    return {
        "split": split,
        "setting": setting,
        "metric": metric,
        "calibrated": name != metric,
        "title": "Harmonic mean" if metric == "hm" else metric,
        "higher_is_better": metric != "delta",
        "headline": metric not in DETAIL,
        "plotted": metric == "hm",
        "tasks": tasks,
    }
