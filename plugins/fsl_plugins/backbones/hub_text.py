"""The text side of SigLIP and CLIP, which is loaded only when a name is to be embedded."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from timm.models import load_state_dict
from torch import Tensor

from fsl_core import UserError, ops
from fsl_core.data import file_stamp
from fsl_plugins.backbones import hub
from fsl_plugins.backbones.hub_preprocess import import_transformers
from fsl_plugins.backbones.hub_transformers import without_code

TOWERS = {"siglip": "SiglipTextModel", "clip": "CLIPTextModel"}
"""transformers' class of the text tower, by the `model_type` of the whole."""
VOCABULARIES = ("tokenizer.json", "spiece.model", "tokenizer.model", "vocab.json")
TOKENIZER_FILES = (*VOCABULARIES, "merges.txt", "tokenizer_config.json", "special_tokens_map.json")
IMAGE_TOWER = "vision_model."


def has_text(source: str, config: dict[str, Any]) -> bool:
    """Whether a repository or a folder has a text side. Nothing is downloaded to tell."""
    if Path(source).is_absolute() and not any(Path(source, f).is_file() for f in VOCABULARIES):
        return False
    return config.get("model_type") in TOWERS


def encode(source: str, texts: Sequence[str]) -> Tensor:
    """Embed texts in the space of the image tower's pooled output: [n,D]."""
    files = hub.find_weights(source)
    return _load(source, repr([file_stamp(file) for file in files])).encode(texts)


def save(source: str, folder: Path) -> None:
    """Write a folder that `encode` takes as a source, without the image tower."""
    folder.mkdir()
    for file in (hub.require_file(source, "config.json"), *_find_tokenizer(source)):
        shutil.copyfile(file, folder / file.name)
    weights = {name: each.contiguous() for name, each in _read_weights(source).items()}
    save_file(weights, folder / "model.safetensors")


class _TextSide:
    def __init__(self, source: str) -> None:
        transformers = import_transformers(source)
        config = hub.read_object(hub.require_file(source, "config.json"))
        # SigLIP pools the last place, so it needs the padding that it was trained with.
        self.padding = "max_length" if config["model_type"] == "siglip" else "longest"
        advice = "It needs its tokenizer's files, and `pip install 'fsl-core[hf]'`."
        with hub.explained(f"can't load the text side of {source}", advice):
            parsed = transformers.AutoConfig.for_model(**without_code(config))
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                _find_tokenizer(source)[0].parent,
                config=parsed,
                local_files_only=True,
                trust_remote_code=False,
            )
            weights = {name: each.float() for name, each in _read_weights(source).items()}
            with torch.device("meta"):
                self.tower = getattr(transformers, TOWERS[config["model_type"]])(parsed.text_config)
            self._fill_tower(weights)
        self.projections = [weights.get(f"{side}_projection.weight") for side in ("text", "visual")]

    def _fill_tower(self, weights: dict[str, Tensor]) -> None:
        """Some releases of transformers nest the layers in a `text_model`, and others don't."""
        layers = getattr(self.tower, "text_model", self.tower).eval()
        layers.load_state_dict(
            {n: weights[f"text_model.{n}"] for n in layers.state_dict()}, assign=True
        )
        self.length = self.tower.config.max_position_embeddings
        layers.embeddings.position_ids = torch.arange(self.length)[None]

    def encode(self, texts: Sequence[str]) -> Tensor:
        tokens = self.tokenizer(
            [text.lower() for text in texts],
            padding=self.padding,
            truncation=True,
            max_length=self.length,
            return_tensors="pt",
        )
        pooled: Tensor = self.tower(input_ids=tokens["input_ids"]).pooler_output
        of_text, of_images = self.projections
        if of_text is None or of_images is None:
            return ops.unit(pooled)
        # CLIP compares P·image with the text, which ranks classes as the image with Pᵀ·text does.
        gain: Tensor = of_images.norm() / of_images.shape[1] ** 0.5
        return ops.unit(pooled @ of_text.T) @ of_images / gain


@lru_cache(1)
def _load(source: str, stamp: str) -> _TextSide:
    """Keep the latest text side, for every copy of its backbone, until its files change."""
    return _TextSide(source)


def _read_weights(source: str) -> dict[str, Tensor]:
    shards = (load_state_dict(str(file), weights_only=True) for file in hub.find_weights(source))
    return {n: t for shard in shards for n, t in shard.items() if not n.startswith(IMAGE_TOWER)}


def _find_tokenizer(source: str) -> list[Path]:
    """Return the files of a model's tokenizer, which are in one folder."""
    found = {hub.require_file(source, *VOCABULARIES)}
    for file in TOKENIZER_FILES:
        with suppress(UserError):  # offline, a file that the model lacks looks like a failure
            found |= set(filter(None, [hub.find_file(source, file)]))
    return sorted(found)
