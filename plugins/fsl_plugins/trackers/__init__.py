from fsl_core import Component, Tracker, hookimpl
from fsl_plugins.trackers.mlflow_tracker import MlflowTracker


class NoTracker(Tracker):
    """Records nothing. The run's folder still holds everything."""

    name = "none"


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [MlflowTracker, NoTracker]
