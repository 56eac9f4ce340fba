"""Results of format 1, whose keys were all that described them. Nothing else parses a key."""

import re
from typing import Any

from fsl_core.evaluation.measurement import Description, Setting

DETAIL = ("s_to_s", "s_to_su", "u_to_su", "acc", "delta", "hm_map", "ausuc")


def described_by_key(key: str, provenance: dict[str, Any]) -> Description:
    split, _, rest = key.partition("/")
    label, _, name = rest.partition("/")
    metric, tasks = name.removesuffix("_calibrated"), {}
    setting: Setting = {"label": label}
    if match := re.fullmatch(r"(\d+)w(\d+)s", label):
        setting, protocol = (
            {"ways": int(match[1]), "shots": int(match[2])},
            provenance.get("protocol", {}),
        )
        tasks = {option: protocol.get(option) for option in ("queries", "sampler")}
        tasks["fixed_shots"] = provenance.get("trained_on_novel")
    elif match := re.fullmatch(r"(all|later|seen)(\d+)s", label):
        setting = {"classes": match[1], "shots": int(match[2])}
    return Description(
        split,
        setting,
        metric,
        calibrated=name != metric,
        title="Harmonic mean" if metric == "hm" else metric,
        higher_is_better=metric != "delta",
        headline=metric not in DETAIL,
        plotted=metric == "hm",
        tasks=tasks,
    )
