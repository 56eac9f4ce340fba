"""Settings that remember where each was written, and how one set goes over another."""

from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from fsl_core.interfaces.method import PRETRAIN

Key = tuple[str | int, ...]


@dataclass
class Settings:
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[Key, str] = field(default_factory=dict)
    """Such as `mine.yaml, line 3`, by the path of keys to a value."""
    problems: list[str] = field(default_factory=list)
    """Mistakes that didn't stop the reading, to be reported with any others."""
    own: dict[str, Any] | None = None
    """Without what built-in recipes say, which another release may say otherwise. None: all."""
    foreign_plugins: list[str] = field(default_factory=list)
    """The plugin files that a stored run names, which someone else may have written."""

    @property
    def own_values(self) -> dict[str, Any]:
        return self.values if self.own is None else self.own

    def over(self, base: "Settings") -> "Settings":
        values = merge_sections(base.values, self.values)
        kept = {key: origin for key, origin in base.origins.items() if not self._sets(key)}
        problems = list(dict.fromkeys(base.problems + self.problems))
        if isinstance(earlier := base.values.get("stages"), dict):
            values = with_pretraining_first(values, earlier)
        own = merge_sections(base.own_values, self.own_values)
        foreign = base.foreign_plugins + self.foreign_plugins
        return Settings(values, kept | self.origins, problems, own, foreign)

    def origin(self, key: Key) -> str:
        """Where `key` was written or, if it is missing, the section that lacks it."""
        for length in range(len(key), 0, -1):
            if key[:length] in self.origins:
                return self.origins[key[:length]]
        inside = (at for other, at in self.origins.items() if key[:-1] == other[: len(key) - 1])
        return self.origins.get((), "the recipe") if len(key) < 2 else next(inside, "the recipe")

    def _sets(self, key: Key) -> bool:
        """Whether these settings give the value at `key`, as a bare name does for `name`."""
        value: Any = self.values
        for place, part in enumerate(key):
            if not isinstance(value, dict):
                return isinstance(value, list) or key[place:] == ("name",)
            if part not in value:
                return False
            value = value[part]
        return not isinstance(value, dict)


def merge(base: Any, top: Any) -> Any:
    """Mappings merge by key, and all else is replaced. So is a component that gets another name."""
    if isinstance(base, str) and isinstance(top, dict):
        base = {"name": base}
    if isinstance(base, dict) and isinstance(top, str) and base.get("name") == top:
        return base
    if not (isinstance(base, dict) and isinstance(top, dict)):
        return top
    if "name" in base and top.get("name", base["name"]) != base["name"]:
        return top
    return merge_sections(base, top)


def merge_sections(base: dict[str, Any], top: dict[str, Any]) -> dict[str, Any]:
    return base | {key: merge(base.get(key), value) for key, value in top.items()}


def with_pretraining_first(values: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """Move each pre-training stage that isn't among the `earlier` ones before all other kinds."""
    if not isinstance(stages := values.get("stages"), dict):
        return values

    def pretrains(name: str) -> bool:
        return isinstance(stage := stages[name], dict) and stage.get("objective", name) == PRETRAIN

    new = (name for name in stages if pretrains(name) and name not in earlier)
    return values | {"stages": dict.fromkeys([*takewhile(pretrains, stages), *new]) | stages}


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]
