"""Launchers, which carry out the runs of a sweep or a search."""

from fsl_core import Component, hookimpl
from fsl_plugins.launchers.local import Local
from fsl_plugins.launchers.slurm import Slurm


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [Local, Slurm]
