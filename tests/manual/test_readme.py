"""The README's photo commands as they are written, and so with the default backbone."""

import re
import shlex
from pathlib import Path

import pytest
from werkzeug.serving import BaseWSGIServer

from shapes import SHAPES, write_shapes

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")


def label_by_folder(server):
    """Stands in for a user of the labelling page."""
    client = server.app.test_client()
    photos = client.get("/state").json["photos"]
    client.post("/labels", json={"labels": {e["id"]: e["name"].split("/")[0] for e in photos}})
    server.server_close()


@pytest.mark.slow
def test_the_photo_commands_run_and_name_the_new_photos(fsl, monkeypatch):
    monkeypatch.delenv("FSL_OFFLINE")
    monkeypatch.setattr(BaseWSGIServer, "serve_forever", label_by_folder)
    write_shapes("photos", 3, SHAPES[:3])
    write_shapes("new_photos", 2, SHAPES[4:])
    write_shapes("test_photos", 1, SHAPES[:3], start=10)
    write_shapes("inbox", 1, SHAPES[4:], start=10)
    (block,) = re.findall(r"```sh\n(fsl label .*?)```", README, re.S)
    printed = {}
    # Tracing and serving are slow, and are tested on small networks.
    *lines, export, serve = block.splitlines()
    assert export.startswith("fsl export") and serve.startswith("mlflow models serve")
    for line in lines:
        result = fsl(*(words := shlex.split(line, comments=True)[1:]))
        if "can't get pretrained weights" in result.err:
            pytest.skip("the Hugging Face Hub can't be reached")
        assert result.code == 0, result.err
        printed[words[0]] = result.out
    assert "facebook/dinov2-small" in printed["fit"] and "Accuracy: 100.0%" in printed["test"]
    assert [line.split()[0] for line in printed["predict"].splitlines()[1:]] == list(SHAPES[4:])
    assert sorted(each.name for each in Path("sorted").iterdir()) == list(SHAPES[4:])
