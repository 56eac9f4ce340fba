"""The text sides of SigLIP and CLIP, beside transformers' own, and in a saved model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fsl_core import Model, UserError, export_onnx, fit, ops
from fsl_core.classifier.setup import Setup
from fsl_plugins.backbones import hub_text
from support import write_classes

transformers = pytest.importorskip("transformers")
LAYERS = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 24,
}
WORDS = ["[PAD]", "[UNK]", "a", "photo", "of", "cat", "dog", "red", "fox", ".", "[END]"]
pytestmark = pytest.mark.warns("the probabilities are a guess")


def publish(kind):
    """Save a tiny random model with its tokenizer in the folder `kind`."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    text = LAYERS | {
        "vocab_size": 11,
        "bos_token_id": 0,
        "eos_token_id": 10,
        "max_position_embeddings": 9,
    }
    vision = LAYERS | {"image_size": 16, "patch_size": 4}
    config = transformers.AutoConfig.for_model(kind, vision_config=vision, text_config=text)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.3)
    model.save_pretrained(kind)
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("$A [END]", None, [("[END]", 10)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]")
    tokenizer.save_pretrained(kind)
    processor = {"size": 16, "image_mean": [0.4] * 3, "image_std": [0.3] * 3}
    Path(kind, "preprocessor_config.json").write_text(json.dumps(processor))
    return model, tokenizer


@pytest.mark.parametrize("kind", ["siglip", "clip"])
@torch.no_grad()
def test_an_images_scores_are_the_models_own_up_to_a_factor(kind):
    (model, tokenizer), images = publish(kind), torch.randn(3, 3, 16, 16)
    texts = ["a photo of cat .", "dog", "a red fox", "a photo of " * 9]
    tokens = tokenizer(texts, padding="max_length", max_length=9, truncation=True)["input_ids"]
    output = model(input_ids=torch.tensor(tokens), pixel_values=images)
    backbone = Setup.of(kind).backbone
    ours = backbone(images) @ backbone.encode_text([text.upper() for text in texts]).T
    torch.testing.assert_close(ops.unit(ours), ops.unit(output.image_embeds @ output.text_embeds.T))
    assert not any("text" in name for name in backbone.state_dict())


@pytest.mark.slow
def test_a_model_adds_names_without_the_backbones_folder_and_predicts_without_any_text(monkeypatch):
    publish("siglip")
    photos = write_classes(Path("photos"), {"cat": 3, "dog": 3})
    whole = fit(photos, names=["red fox"], backbone="siglip").model
    fit(photos, backbone="siglip").model.save("model")
    shutil.rmtree("siglip")
    Model.load("model").add_classes(names=["red fox"]).save("larger")
    assert str(Path.cwd()) not in Path("larger/model.json").read_text()

    shutil.rmtree("larger/text")
    monkeypatch.setattr(hub_text, "encode", None)
    larger = Model.load("larger")
    expected = [[guess.probability for guess in each.top] for each in whole.predict(photos)]
    found = [[guess.probability for guess in each.top] for each in larger.predict(photos)]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert larger.add_classes({"cat": photos / "dog/000.png"}).remove_classes("dog").forecast
    with pytest.raises(UserError, match="no text side"):
        larger.add_classes(names=["red"])

    onnxruntime = pytest.importorskip("onnxruntime")
    export_onnx(larger, "model.onnx")
    pixels = np.stack([np.array(Image.open(each.path)) for each in larger.predict(photos)])
    exported = onnxruntime.InferenceSession("model.onnx").run(None, {"pixels": pixels})[0]
    np.testing.assert_allclose(-np.sort(-exported), expected, atol=1e-3)


def test_a_folder_with_no_tokenizer_has_no_text_side():
    publish("siglip")
    Path("siglip/tokenizer.json").unlink()
    photos = write_classes(Path("photos"), {"cat": 2, "dog": 2})
    assert fit(photos, backbone="siglip").model.method.name == "whitened_means"
    with pytest.raises(UserError, match=r"no text side.*google/siglip"):
        fit(photos, names=["fox"], backbone="siglip")
