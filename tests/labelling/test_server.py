"""What the labelling page can ask of its server, and what others can't."""

import contextlib
import csv
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fsl_core import Model, UserError, fit
from fsl_core.labelling import label_file, server
from fsl_core.labelling.label_file import LabelFile
from fsl_core.labelling.session import Session
from shapes import FLAGS, SHAPES, TINY, at, draw, exif, save, write_shapes


class Page:
    """Asks as the page does, but names photos by their paths."""

    def __init__(self, folder="inbox", model=None):
        self.file = LabelFile(Path("out"))
        self.session = Session.open(
            Path(folder), self.file, model, "cpu", **({} if model else TINY)
        )
        self.client = server.make_app(self.session).test_client()
        self.ids = {
            photo["name"]: photo["id"]
            for show in ("unlabelled", "labelled", "skipped")
            for photo in self.state(show=show, count=99)["photos"]
        }

    def state(self, **query):
        return self.client.get("/state", query_string=query).json

    def names(self, **query):
        return [photo["name"] for photo in self.state(count=99, **query)["photos"]]

    def label(self, labels):
        return self.client.post(
            "/labels", json={"labels": {self.ids[n]: labels[n] for n in labels}}
        )

    def label_by_folder(self, *numbers):
        self.label({n: n.split("/")[0] for n in self.ids if int(Path(n).stem) in numbers})

    def undo(self):
        return self.client.post("/undo", json={}).json


@pytest.fixture
def page():
    write_shapes("inbox", 6, SHAPES[:3])
    with contextlib.closing((opened := Page()).file):
        yield opened


def saved():
    with Path("out/labels.csv").open(newline="", encoding="utf-8") as file:
        return {row["path"].removeprefix("../inbox/"): row["label"] for row in csv.DictReader(file)}


def test_the_pages_model_is_the_one_that_fit_makes_of_its_labels(page):
    page.label_by_folder(0, 1, 2, 3)
    page.label({"disc/04.png": None})
    state, model = page.state(), fit("out/labels.csv", **TINY).model
    assert {e["name"]: (e["images"], e["recall"]) for e in state["classes"]} == {
        name: (4, pytest.approx(each.recall)) for name, each in model.forecast.classes.items()
    }
    assert state["forecast"]["mean_recall"] == pytest.approx(model.forecast.mean_recall)
    assert (state["total"], state["labelled"], state["skipped"]) == (18, 12, 1)
    assert [photo["reason"] for photo in state["photos"][:2]] == ["unfamiliar", "doubtful"]
    answers = list(model.predict([f"inbox/{photo['name']}" for photo in state["photos"]]))
    assert [photo["guesses"][0] for photo in state["photos"]] == [
        {"label": each.label, "probability": pytest.approx(each.probability, abs=1e-3)}
        for each in answers
    ]
    discs = sorted((a for a in answers if a.label == "disc"), key=lambda a: -a.probability)
    assert [f"inbox/{name}" for name in page.names(label="disc")] == [a.path for a in discs]
    assert fit("out", **TINY).model.classes == model.classes
    assert not any(".." in name for name in model.gallery.names)


def test_each_step_is_on_the_disk_and_can_be_undone(page):
    steps = [
        {"cross/00.png": "cross", "disc/00.png": "dsic"},
        {"ring/00.png": None},
        {"cross/00.png": "ring"},
        {"disc/00.png": None},
    ]
    states, expected = [({}, [])], {}
    for labels in steps:
        page.label(labels)
        expected |= labels
        states.append((saved(), sorted(page.names(show="skipped"))))
        assert states[-1] == (
            {name: label for name, label in expected.items() if label},
            sorted(name for name, label in expected.items() if not label),
        )
        assert not expected.keys() & set(page.names())
    for labels, before in reversed(list(zip(steps, states, strict=False))):
        assert {photo["name"] for photo in page.undo()["photos"]} == set(labels)
        assert (saved(), sorted(page.names(show="skipped"))) == before
    assert page.undo() == {"photos": []} and len(page.names()) == 18


def test_a_class_keeps_its_key_when_it_is_renamed_and_can_be_merged(page):
    for name, label in {
        "disc/00.png": "dsic",
        "cross/00.png": "cross",
        "disc/01.png": "round",
    }.items():
        page.label({name: label})
    for old, new, classes in [
        ("dsic", "disc", ["disc", "cross", "round"]),
        ("round", " DISC", ["disc", "cross"]),
        ("disc", "Disc", ["Disc", "cross"]),
    ]:
        page.client.post("/rename", json={"old": old, "new": new})
        assert [each["name"] for each in page.state()["classes"]] == classes
    assert saved() == {"disc/00.png": "Disc", "disc/01.png": "Disc", "cross/00.png": "cross"}


def test_odd_names_reach_fit_unchanged():
    names = ['a, "b"', "<b>é</b>", "=1+1", "猫;犬", "#7"]
    for place, stem in enumerate(["a,b", 'q"uote', "ünï", "# x", " =y;"]):
        for number in range(2):
            save(draw(SHAPES[place], number), f"inbox/{place}/{stem} {number}.png")
    page = Page()
    assert page.label({name: names[int(name[0])] for name in page.ids}).status_code == 200
    gallery = fit("out/labels.csv", **TINY).model.gallery
    assert dict(zip(gallery.names, gallery.labels, strict=True)) == {
        name: names[int(name[0])] for name in page.ids
    }


@pytest.mark.warns("means not yet labelled")
@pytest.mark.parametrize("name", ["", "  ", "a\0b", "x" * 101, "Skip", "cross, disc"])
def test_a_name_that_fit_would_lose_or_refuse_is_refused_now(page, name):
    page.label({"cross/00.png": "cross", "disc/00.png": "disc"})
    assert page.label({"ring/00.png": name}).status_code == 400 and len(saved()) == 2


@pytest.mark.warns("labels 1 missing photo")
def test_a_later_session_goes_on_and_keeps_what_the_user_added(page):
    page.label({"cross/00.png": "cross", "ring/00.png": None})
    Path("out/labels.csv").write_text(
        "\ufeffgroup,path,label\nday1,../inbox/cross/00.png,cross\nday2,../gone.png,disc\n", "utf-8"
    )
    page.label({"disc/00.png": "disc"})
    with pytest.raises(UserError, match="another `fsl label`"):
        LabelFile(Path("out"))
    page.file.close()
    again = Page()
    assert again.names(show="skipped") == ["ring/00.png"]
    again.file.close()
    later = Page(write_shapes("later", 1, SHAPES[3:4]))
    later.label_by_folder(0)
    assert later.session.refit().model.classes == ("cross", "disc", "square")
    assert later.client.get(f"/photos/{page.ids['cross/00.png']}/small").status_code == 404
    assert Path("out/labels.csv").read_text().splitlines() == [
        "group,path,label",
        "day1,../inbox/cross/00.png,cross",
        "day2,../gone.png,disc",
        ",../inbox/disc/00.png,disc",
        ",../later/square/00.png,square",
    ]


@pytest.mark.parametrize("content", [b"file;class\na.png;x\n", b"path,label\na.png,x,y\n", b"\xe9"])
def test_a_table_that_isnt_understood_is_left_alone(fsl, content):
    write_shapes("inbox", 1)
    at("out/labels.csv").write_bytes(content)
    code, _, err = fsl("label", "inbox", "--out", "out", "--port", 0, *FLAGS)
    assert code == 2 and "can't go on with out/labels.csv" in err
    assert Path("out/labels.csv").read_bytes() == content


def test_a_label_that_cant_be_saved_is_refused(page, monkeypatch):
    page.label({"cross/00.png": "cross"})

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(label_file.os, "fsync", fail)
    assert "No space" in page.label({"disc/00.png": "cross"}).json["error"]
    assert saved() == {"cross/00.png": "cross"} and page.state()["labelled"] == 1


def test_labels_grow_a_model_as_add_does():
    write_shapes("inbox", 4, SHAPES[:3])
    shutil.copytree(write_shapes("known", 2, SHAPES[:2]), "inbox", dirs_exist_ok=True)
    fit("known", **TINY).model.save("model")
    page = Page(model=Model.load("model"))
    assert len(page.ids) == 8 and all(photo["guesses"] for photo in page.state()["photos"])
    page.label_by_folder(1, 2)
    ours, added = page.session.refit().model, Model.load("model").add_classes("out/labels.csv")
    assert ours.classes == added.classes == SHAPES[:3]
    found = [each.classifier.probabilities(page.session.features) for each in (ours, added)]
    np.testing.assert_allclose(*found, atol=1e-3)


def test_a_photo_is_shown_whole_and_upright():
    save(draw("disc")[:32], "inbox/a.jpg", exif=exif((274, 3, 1, b"\6\0\0\0")))
    page = Page()
    answer = page.client.get(f"/photos/{page.ids['a.jpg']}/large")
    assert answer.mimetype == "image/jpeg" and Image.open(io.BytesIO(answer.data)).size == (32, 64)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_are_refused(page, headers):
    photo = page.ids["disc/00.png"]
    answers = [
        page.client.get(p, headers=headers) for p in ("/", "/state", f"/photos/{photo}/small")
    ]
    answers.append(page.client.post("/labels", json={"labels": {photo: "x"}}, headers=headers))
    assert all(each.status_code in (400, 403) for each in answers)
    assert not Path("out/labels.csv").exists()


def test_only_the_folders_photos_and_well_formed_changes_are_taken(page):
    save(draw("disc"), "private.png")
    for path in ("../private.png", "..%2Fprivate.png", "disc%2F00.png", "0"):
        assert page.client.get(f"/photos/{path}/small").status_code == 404
    assert page.client.get("/page/../server.py").status_code == 404
    assert page.client.post("/undo", data="{}", content_type="text/plain").status_code == 415
    for body in ({"labels": {"../private.png": "x"}}, {"labels": {page.ids["disc/00.png"]: 1}}, []):
        assert page.client.post("/labels", json=body).status_code == 400
    assert not Path("out/labels.csv").exists()


def test_it_listens_on_loopback_and_steps_aside_for_another(monkeypatch):
    with server.listen(0) as first:
        host, port = first.getsockname()
        monkeypatch.setattr(server, "USUAL_PORT", port)
        with server.listen(None) as second:
            assert host == second.getsockname()[0] == "127.0.0.1"
        with pytest.raises(UserError, match=f"can't use port {port}"):
            server.listen(port)
