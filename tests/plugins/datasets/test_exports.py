"""What labelling tools, data hubs and scanners leave in a folder."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from fsl_core import Manifest, UserError
from fsl_core.model.photos import read_photos
from shapes import at, draw, save

LABELS = {f"im{number}": name for number, name in enumerate(["cat", "dog", "eel"] * 4)}
BATCHES = {stem: f"part_{number // 6}" for number, stem in enumerate(LABELS)}


def touch(folders, root="in"):
    for stem, folder in folders.items():
        at(Path(root, folder, f"{stem}.jpg")).touch()


def write(path, rows, encoding="utf-8"):
    at(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding)


def listed(folders=BATCHES, labels=LABELS, header=("file", "label")):
    return [header, *((f"{folders[stem]}/{stem}.jpg", label) for stem, label in labels.items())]


def labels_of(photos="in", part="all"):
    split = read_photos(photos)[part]
    names = (Path(split.source.name(row)).stem for row in split.rows)
    return dict(zip(names, (split.classes[label] for label in split.labels), strict=True))


def write_workbook(path, rows):
    main, relations = "spreadsheetml/2006/main", "officeDocument/2006/relationships"
    base = "http://schemas.openxmlformats.org"
    cell = '<c t="inlineStr"><is><t>{}</t></is></c>'.format
    sheet = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    link = '<Relationships><Relationship Id="r" Type="{}/{}/{}" Target="{}"/></Relationships>'
    with zipfile.ZipFile(at(path), "w") as book:
        book.writestr(
            "_rels/.rels", link.format(base, relations, "officeDocument", "xl/workbook.xml")
        )
        book.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns="{base}/{main}" xmlns:r="{base}/{relations}">'
            '<sheets><sheet name="a" sheetId="1" r:id="r"/></sheets></workbook>',
        )
        book.writestr(
            "xl/_rels/workbook.xml.rels",
            link.format(base, relations, "worksheet", "worksheets/a.xml"),
        )
        book.writestr(
            "xl/worksheets/a.xml", f"<worksheet><sheetData>{sheet}</sheetData></worksheet>"
        )


def write_parquet(path, rows):
    import pandas as pd

    pd.DataFrame(rows[1:], columns=rows[0]).to_parquet(at(path))


def write_json(path, content):
    at(path).write_text(json.dumps(content))


RECORDS = [{"file_name": path, "label": label} for path, label in listed()[1:]]
CLASSES = ["cat", "dog", "eel"]
TABLES = {
    "paths": lambda: write("in/metadata.csv", listed()),
    "ids": lambda: write("in/metadata.csv", [("image_id", "label"), *LABELS.items()]),
    "a column of batches": lambda: write(
        "in/a.csv", [("id", "batch", "class"), *((s, BATCHES[s], n) for s, n in LABELS.items())]
    ),
    "beside another table": lambda: (write("in/a.csv", listed()), write("in/b.csv", [("x", 1)])),
    "one in each folder": lambda: [
        write(
            f"in/{part}/labels.csv",
            [(f"{s}.jpg", n) for s, n in LABELS.items() if BATCHES[s] == part],
        )
        for part in set(BATCHES.values())
    ],
    "workbook": lambda: write_workbook("in/labels.xlsx", listed()),
    "parquet": lambda: write_parquet("in/metadata.parquet", listed()),
    "json": lambda: write_json("in/labels.json", RECORDS),
    "json lines": lambda: Path("in/a.jsonl").write_text("\n".join(map(json.dumps, RECORDS))),
    "fiftyone": lambda: write_json(
        "in/labels.json",
        {"classes": CLASSES, "labels": {s: CLASSES.index(n) for s, n in LABELS.items()}},
    ),
}


@pytest.mark.parametrize("table", TABLES)
def test_a_table_beside_batches_gives_the_labels(table):
    touch(BATCHES)
    TABLES[table]()
    assert labels_of() == labels_of(shutil.make_archive("packed", "zip", ".", "in")) == LABELS
    assert labels_of(Manifest("in", label_column="none")) == BATCHES


def test_ids_are_found_in_several_folders():
    touch(BATCHES)
    TABLES["ids"]()
    assert labels_of("in/metadata.csv") == LABELS


def test_a_table_above_split_folders_keeps_their_splits():
    folders = {s: f"{'train' if n < 9 else 'test'}/day{n % 2}" for n, s in enumerate(LABELS)}
    touch(folders)
    write("in/labels.csv", listed(folders))
    assert labels_of(part="test") == {"im9": "cat", "im10": "dog", "im11": "eel"}


@pytest.mark.warns("no table lists", "has no class folders")
def test_a_flat_val_is_labelled_by_its_list_and_a_flat_test_is_no_class():
    touch({stem: f"train/{name}/images" for stem, name in LABELS.items()})
    for split in ("val", "test"):
        touch(dict.fromkeys(LABELS, f"{split}/images"))
    rows = (f"{stem}.jpg\t{name}\t0\t3\t40\t60" for stem, name in LABELS.items())
    Path("in/val/val_annotations.txt").write_text("\n".join(rows))
    assert list(read_photos("in")) == ["train", "val"] and labels_of(part="val") == LABELS


HARMLESS = {
    "agrees": lambda: write("in/a.csv", listed(LABELS)),
    "by numbers": lambda: write(
        "in/a.csv", listed(LABELS, {s: CLASSES.index(n) for s, n in LABELS.items()})
    ),
    "lists a lost file too": lambda: write("in/a.csv", [*listed(LABELS), ("cat/x.jpg", "cat")]),
    "captions": lambda: write(
        "in/a.csv", listed(LABELS, {s: f"a {s}" for s in LABELS}, ("f", "t"))
    ),
    "notes in GBK": lambda: write("in/a.csv", [("十字", 1), ("cat", 4)], "gbk"),
    "a workbook of costs": lambda: write_workbook("in/a.xlsx", [("cat", 4), ("dog", 5)]),
    "a readme": lambda: Path("in/README.txt").write_text("See cat/im0.jpg\n"),
    "lists in a folder": lambda: write("in/splits/train.txt", [("cat",), ("dog",)]),
}


@pytest.mark.parametrize("table", HARMLESS)
def test_a_table_that_says_nothing_else_leaves_the_folders_their_names(table):
    touch(LABELS)
    HARMLESS[table]()
    assert labels_of() == LABELS


DOUBTFUL = {
    "disagree on 1 image": lambda: write("in/a.csv", listed(LABELS, LABELS | {"im0": "dog"})),
    "named as labels": lambda: write("in/a.csv", listed(LABELS, BATCHES, ("file", "site"))),
    "labels only 1 of the 12": lambda: write("in/a.csv", listed(LABELS, {"im0": "ant"})),
    "damaged": lambda: Path("in/a.xlsx").write_bytes(b"PK"),
    "isn't UTF-8": lambda: write("in/a.csv", listed(LABELS, dict.fromkeys(LABELS, "十字")), "gbk"),
    "no plain list": lambda: write_json("in/a.json", {"images": RECORDS, "annotations": []}),
}


@pytest.mark.parametrize("message", DOUBTFUL)
def test_a_table_that_can_t_be_used_stops_the_reading(message):
    touch(LABELS)
    DOUBTFUL[message]()
    with pytest.raises(UserError, match=rf"(?s)in/a\..*{message}.*--label-column none"):
        read_photos("in")
    assert labels_of(Manifest("in", label_column="none")) == LABELS


def flat_table(labels):
    touch(dict.fromkeys(labels, "images"))
    write("in/a.csv", listed(dict.fromkeys(labels, "images"), labels))
    return "in/a.csv"


@pytest.mark.parametrize("mark", " |;")
def test_labels_that_join_others_are_refused(mark):
    with pytest.raises(UserError, match="labels that join other labels"):
        read_photos(flat_table(LABELS | {"x": f"cat{mark}dog", "y": f"dog{mark}eel"}))
    assert labels_of(flat_table(LABELS | {"x": "hot dog", "y": "wild cat"}))["x"] == "hot dog"


@pytest.mark.parametrize("mark", ["Skip", "-1", "_unlabeled", "not labelled", "#N/A", "#REF!"])
@pytest.mark.warns("means not yet labelled")
def test_unlabelled_images_are_no_class(mark, capsys):
    assert labels_of(flat_table(LABELS | {"x": mark})) == LABELS
    assert f'left out "{mark}"' in capsys.readouterr().err


def test_numbers_as_labels():
    assert labels_of(flat_table({"a": "-1", "b": "1", "c": "1.0"})) == {
        "a": "-1",
        "b": "1",
        "c": "1",
    }
    with pytest.raises(UserError, match="may be a class or mean unlabelled"):
        read_photos(flat_table({"a": "-1", "b": "0", "c": "1"}))


@pytest.mark.parametrize("name", ["images/{}_mask.png", "images/{}.png", "masks/{}.png"])
@pytest.mark.parametrize("is_mask", [True, False])
@pytest.mark.warns("they are masks", "subfolders are merged")
def test_masks_are_left_out_but_not_photos_with_such_names(name, is_mask):
    for shape in ("disc", "ring"):
        noise = np.random.default_rng(0).integers(0, 20, draw(shape).shape, np.uint8)
        save(photo := draw(shape) // 2 + noise, f"in/{shape}/images/0.jpg")
        other = (photo > photo.mean()) * np.uint8(255) if is_mask else photo
        save(other, f"in/{shape}/{name.format(0)}")
    assert read_photos("in")["all"].counts.tolist() == ([1, 1] if is_mask else [2, 2])


def windows_zip(names, encoding):
    class Unflagged(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    with zipfile.ZipFile(f"{encoding}.zip", "w") as archive:
        for name in names:
            archive.writestr(Unflagged(name), b"")
    return f"{encoding}.zip"


@pytest.mark.parametrize(
    ("name", "encoding"), [("十字", "gbk"), ("ネコ", "cp932"), ("кот", "cp866")]
)
def test_garbled_names_of_classes_are_refused(name, encoding):
    with pytest.raises(UserError, match="regional encoding"):
        read_photos(windows_zip([f"{name}/a.jpg", "dog/b.jpg"], encoding))
    touch({"a": os.fsdecode(name.encode(encoding)), "b": "dog"})
    with pytest.raises(UserError, match="regional encoding"):
        read_photos("in")


@pytest.mark.warns("isn't in UTF-8")
def test_a_zip_s_other_names_are_read():
    assert labels_of(windows_zip(["照片/cat/a.jpg", "照片/dog/b.jpg"], "gbk"))["a"] == "cat"
    assert labels_of(windows_zip(["héron/a.jpg", "dog/b.jpg"], "cp437"))["a"] == "héron"
    assert labels_of(windows_zip(["十字/a.jpg", "dog/b.jpg"], "utf-8"))["a"] == "十字"


def test_a_teachable_machine_project():
    with zipfile.ZipFile("project.tm", "w") as project:
        project.writestr("manifest.json", '{"type": "image"}')
        for name in ("cat-!-0", "cat-!-1", "dog-!-0"):
            project.writestr(f"{name}.jpg", b"")
    assert labels_of("project.tm") == {"cat-!-0": "cat", "cat-!-1": "cat", "dog-!-0": "dog"}


@pytest.mark.parametrize(
    ("name", "advice"),
    [("data/train-0.parquet", "train-0.parquet"), ("cat.zip", "unpack each")],
)
def test_packed_images_get_advice_that_fits(name, advice):
    at(Path("in", name)).write_bytes(b"packed")
    with pytest.raises(UserError, match=advice):
        read_photos("in")


@pytest.mark.warns("subfolders are merged")
def test_a_class_called_train_with_subfolders_is_no_split():
    touch({"a": "bus", "b": "car", "c": "train/steam", "d": "train/diesel"})
    with pytest.raises(UserError, match=r"may be a split .* or a class like bus and car"):
        read_photos("in")
    touch({"e": "train", "f": "train"})
    assert read_photos("in")["all"].classes == ("bus", "car", "train")


def test_dicom_reports_and_plans_are_no_images(capsys):
    from pydicom.data import get_testdata_file

    for name in ("MR_small.dcm", "rtplan.dcm", "reportsi.dcm"):
        shutil.copy(get_testdata_file(name, download=False), at(f"in/scan/{name}"))
    Path("in/scan/damaged.dcm").write_bytes(b"half")
    assert labels_of() == {"MR_small": "scan", "damaged": "scan"}
    assert "2 DICOM files with no pixels" in capsys.readouterr().err
