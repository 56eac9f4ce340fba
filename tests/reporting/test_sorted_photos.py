"""`fsl predict --out` and `--copy-to`."""

import html
import json
import re
from pathlib import Path

import pytest

from fsl_core import Model, Prediction
from fsl_core.reporting import sorted_photos
from shapes import at
from support import write_classes

SAVED = Path(__file__).parents[1] / "stored/490db7b/classifier/model"


def read_page(path):
    """The paths under each heading."""
    sections = re.findall(r"<h2>(.*?)\s*<small>(.*?)</section>", Path(path).read_text(), re.S)
    return {
        html.unescape(name): list(map(html.unescape, re.findall(r"<br>(\S+)\s*</figc", body)))
        for name, body in sections
    }


def read_folder(root):
    return {str(path.relative_to(root)): path.read_bytes() for path in Path(root).rglob("*.png")}


def test_the_page_and_the_copies_follow_the_answers(fsl):
    before = read_folder(write_classes(Path("in"), {"ant": 3, "<b>&": 3, "gnu": 3}))
    Path("in/broken.jpg").write_text("junk")
    rows = list(map(json.loads, fsl("predict", SAVED, "in", "--json").out.splitlines()))
    rows.sort(key=lambda row: row["probability"])
    options = ["--threshold", rows[2]["probability"], "--out", "out", "--copy-to", "out"]
    code, out, err = fsl("predict", SAVED, "in", *options)
    assert code == 2 and "broken.jpg" in err and len(out.splitlines()) == 10
    expected = {"Rejected": [row["path"] for row in rows[:2]]}
    for row in sorted(rows[2:], key=lambda row: row["label"]):
        expected.setdefault(row["label"], []).append(row["path"])
    assert list(read_page("out/report.html").items()) == list(expected.items())
    page = Path("out/report.html").read_text()
    assert page.count("base64,/9j/") == 9 and "in/<b>" not in page
    for name, paths in expected.items():
        copies = read_folder(Path("out", name.replace("Rejected", "unknown")))
        assert sorted(copies.values()) == sorted(Path(path).read_bytes() for path in paths)
    assert read_folder("in") == before


@pytest.mark.parametrize("option", ["--out", "--copy-to"])
def test_nothing_is_written_over(fsl, option):
    write_classes(Path("in"), {"ant": 1})
    code, out, err = fsl("predict", SAVED, "in", option, "in")
    assert code == 2 and "already exists" in err and not out


def test_no_name_leads_out_of_the_folder_or_collides():
    names = ["../up", "/etc", "a/b", "a_b", "A_B", "..", "nul", "unknown", "é" * 300, None]
    files = [at(each) for each in ("x/1.png", "y/1.PNG", "y/1-2.png", "z/1.png")]
    for path in files:
        path.write_text(str(path))
    answers = [Prediction(str(path), "", 1, ()) for path in files]
    sorted_photos.copy_photos(dict.fromkeys(names, answers), Path("deep/out"))
    assert [path.name for path in Path("deep").iterdir()] == ["out"]
    folders = list(Path("deep/out").glob("[!.]*"))
    assert len({each.name.lower() for each in folders}) == len(names)
    assert {"a_b", "unknown", "unknown-2", "_nul"} <= {each.name for each in folders}
    for folder in folders:
        assert len({path.name.lower() for path in folder.iterdir()}) == len(files)
        assert {path.read_text() for path in folder.iterdir()} == set(map(str, files))


def test_a_full_page_leaves_out_the_surest_of_the_largest_classes(monkeypatch):
    monkeypatch.setattr(sorted_photos, "MAX_PICTURES", 12)
    counts = {"few": 2, "many": 9, "most": 20}
    answers = [
        Prediction(f"{name}{n}.png", name, 1 - n / 100, ())
        for name in counts
        for n in range(counts[name])
    ]
    path = sorted_photos.write_page(
        sorted_photos.group_by_answer(answers), Model.load(SAVED), Path()
    )
    assert [len(each) for each in read_page(path).values()] == [2, 5, 5]
    assert read_page(path)["most"][0] == "most19.png" and "5 least sure of 20" in path.read_text()
