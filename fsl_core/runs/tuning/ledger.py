"""A search's folder: search.json with every trial, and sweep.json for trackers and `compare`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fsl_core.errors import UserError
from fsl_core.files import read_json, write_json
from fsl_core.recipe.schema import Recipe
from fsl_core.runs.folder import list_changes
from fsl_core.runs.sweeps.execute import write_sweep
from fsl_core.runs.tuning.search import DROPPED, Search, Trial

SEARCH_FORMAT = 1


@dataclass
class Ledger:
    """A trial is written down before it starts, so a search that is killed loses none."""

    folder: Path
    name: str
    command: str
    metric: str | None
    searches: list[Search]
    recipe: Recipe
    """The first row's, whose data set names the experiment in a tracker."""

    def restore(self) -> None:
        """Give the searches their stored trials. Those that failed are to be tried again."""
        stored = self._stored
        changes, cannot = [], f"can't resume {self.folder}:"
        for search in (each for each in self.searches if each.label in stored["rows"]):
            row = stored["rows"][search.label]
            search.trials = [Trial(**each) for each in row["trials"]]
            if row["space"] != search.plain_space:
                changes.append(f'{cannot} the space of "{search.label}" has changed.')
            elif search.finished and stored["metric"] != self.metric:
                changes.append(f"{cannot} its --metric was {stored['metric'] or 'the default'}.")
            else:
                changes += self._list_changes(search)
        if changes:
            advice = "Repeat its command as it was, or give --out a new folder."
            raise UserError(*dict.fromkeys(changes), advice)
        for search in self.searches:
            for trial in search.trials:
                if trial.state == "finished":
                    search.score(trial, self.folder, self.metric)
                elif trial.state == "failed":
                    trial.state, trial.cause = "running", None

    def list_labels(self) -> list[str]:
        """List the stored rows and then the new ones, so that each keeps its trials' folders."""
        return list(dict.fromkeys([*self._stored["rows"], *(each.label for each in self.searches)]))

    def write(self) -> None:
        """Write both files. A stored row keeps its place, even if this command leaves it out."""
        rows = self._stored["rows"] | {
            each.label: {
                "space": each.plain_space,
                "trials": [asdict(trial) for trial in each.trials],
            }
            for each in self.searches
        }
        content = {"metric": self.metric, "rows": rows}
        write_json(self.folder / "search.json", content, SEARCH_FORMAT)
        runs = [
            {"folder": trial["folder"], "label": name_trial(label, number), "command": self.command}
            | {"error": trial["cause"] if trial["state"] == "failed" else None}
            | {"dropped": trial["state"] in DROPPED}
            for label, row in rows.items()
            for number, trial in enumerate(row["trials"], 1)
        ]
        write_sweep(self.folder, self.name, self.recipe, runs)

    def _list_changes(self, search: Search) -> list[str]:
        """List how a row's recipe or code differs from that of a trial which has begun."""
        for trial in (*search.finished, *search.trials):
            if (self.folder / trial.folder / "recipe.yaml").exists():
                recipe = search.plan(trial.settings).recipe
                return list_changes(self.folder / trial.folder, recipe, {"smoke": search.smoke})
        return []

    @cached_property
    def _stored(self) -> dict[str, Any]:
        path = self.folder / "search.json"
        return read_json(path, SEARCH_FORMAT) if path.exists() else {"rows": {}}


def name_trial(label: str, number: int) -> str:
    return f"{label}, trial {number}"
