"""A model's files, on the Hugging Face Hub or in a folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fsl_core import UserError

PREFIXES = ("hf-hub:", "hf_hub:", "hf:")
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
"""The files that may hold a model's weights or list their shards, in transformers' order."""
REVISIONS = {"facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
"""The default backbone's commit, which recipes/base/fit.yaml describes."""


def repository(name: str) -> str:
    """Return a backbone's name without a prefix such as `hf-hub:`."""
    return name.partition(":")[2] if name.startswith(PREFIXES) else name


def is_offline() -> bool:
    """Return whether `FSL_OFFLINE` forbids downloads."""
    return os.environ.get("FSL_OFFLINE", "0") not in ("", "0")


def find_file(name: str, *files: str) -> Path | None:
    """Find the first of some files that a model has, downloading it once into the Hub's cache.

    Args:
        name: A repository, with `@revision` if need be, or a folder.
        files: The files' names, in order of preference.

    Returns:
        The file's path, or None if the model has none of them.

    Raises:
        UserError: The Hub refused or couldn't be asked, and the cache has none of the files.
    """
    if (folder := Path(name)).is_absolute():
        if not folder.is_dir():
            raise UserError(f"the backbone's folder {name} doesn't exist. Name it where it is now.")
        return next((folder / file for file in files if (folder / file).is_file()), None)
    from huggingface_hub import errors, hf_hub_download

    repo, _, revision = repository(name).partition("@")
    commit = revision or REVISIONS.get(repo)
    failure = "FSL_OFFLINE is set, and it isn't in the cache." if is_offline() else ""
    for file in files:
        try:
            path = hf_hub_download(repo, file, revision=commit, local_files_only=bool(failure))
            return Path(path)
        except errors.LocalEntryNotFoundError as error:
            # A mirror's way to say that it lacks a file, unless there was no answer at all.
            if getattr(error.__cause__, "response", None) is None:
                failure = failure or explain(error)
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # the hub's client raises many kinds
            failure = explain(error)
            break
    if failure:
        raise UserError(
            f"can't get {files[0]} of the backbone {name}: {failure} "
            "Offline, name a folder with the model's files as the backbone."
        )
    return None


def require_file(name: str, *files: str) -> Path:
    """Return what `find_file` finds, and refuse a model that has none of the files."""
    if path := find_file(name, *files):
        return path
    raise UserError(f"the backbone {name} has no {' or '.join(files)}. Check the name.")


def find_revision(name: str, options: Any) -> dict[str, Any]:
    """Return the recipe's defaults that pin an adapter's base to the commit that `name` is now."""
    lora, is_published = options.lora, options.pretrained and not options.weights
    if not (lora and is_published) or lora.revision or Path(name).is_absolute():
        return {}
    snapshot = require_file(name, "config.json", *WEIGHTS, "open_clip_model.safetensors").parent
    return {"backbone": {"lora": {"revision": snapshot.name}}}


def pinned(name: str, options: Any) -> str:
    """Return a model's name, at the revision that its adapter is for, if it has one."""
    if not (options.lora and options.lora.revision) or Path(name).is_absolute():
        return name
    return f"{name.partition('@')[0]}@{options.lora.revision}"


def find_weights(name: str) -> list[Path]:
    """Return a model's file of weights, or all its shards, which are in one folder."""
    path = require_file(name, *WEIGHTS)
    if path.suffix != ".json":
        return [path]
    shards = sorted(set(read_object(path).get("weight_map", {}).values()))
    if not shards or any(Path(shard).name != shard for shard in shards):
        raise UserError(f"{path} is damaged: it must list files of its own folder.")
    return [require_file(name, shard) for shard in shards]


def read_object(path: Path) -> dict[str, Any]:
    """Return the mapping in one of a model's JSON files."""
    with explained(f"can't read the backbone's {path}"):
        return dict(json.loads(path.read_bytes()))


@contextmanager
def explained(problem: str, advice: str = "") -> Iterator[None]:
    """Turn any of the many errors that loaders raise into one that states `problem` and cause."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{problem}: {explain(error)} {advice}".strip()) from None


def explain(error: Exception) -> str:
    """Say in one line why a download or a load failed, and for a refusal what to do."""
    from huggingface_hub import errors

    log_in = "run `hf auth login` or set HF_TOKEN."
    if isinstance(error, errors.GatedRepoError):
        return f"it is gated. Accept its licence on its page of the Hub, and then {log_in}"
    if isinstance(error, errors.RepositoryNotFoundError):
        return f"the Hub shows no such model. Check the name; for a private one, {log_in}"
    return " ".join(str(error).split())[:300].rstrip(".") + "."
