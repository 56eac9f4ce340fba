from fsl_core import Component, hookimpl
from fsl_plugins.evaluations.all_classes import AllClasses, LaterClasses
from fsl_plugins.evaluations.all_way import AllWay
from fsl_plugins.evaluations.episodic import Episodic
from fsl_plugins.evaluations.open_set import OpenSet
from fsl_plugins.evaluations.seen_from_shots import SeenFromShots
from fsl_plugins.evaluations.sessions import Sessions


@hookimpl
def fsl_components() -> list[type[Component]]:
    return [Episodic, AllClasses, LaterClasses, SeenFromShots, Sessions, OpenSet, AllWay]
