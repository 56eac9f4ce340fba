from pathlib import Path

import pytest

from fsl_core import UserError
from fsl_plugins.datasets.manifest import read_manifest
from fsl_plugins.datasets.text import read_text

CLEAN = 'path,label\nimg/a 1.jpg,héron\nimg/b.JPG,"cat, black"\nimg/c.png,060\n'
SEMICOLONS = "path;label\nimg/a 1.jpg;héron\nimg/b.JPG;cat, black\nimg/c.png;060\n"
EXPECTED = {
    "héron": [Path("img/a 1.jpg")],
    "cat, black": [Path("img/b.JPG")],
    "060": [Path("img/c.png")],
}


@pytest.fixture
def read(save):
    for (path,) in EXPECTED.values():
        save(path, "")

    def call(content):
        save("list.csv", content)
        return read_manifest(Path("list.csv"))

    return call


def rows(change):
    return "\n".join(change(*line.split(";")) for line in SEMICOLONS.splitlines())


FORMS = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "spaces": SEMICOLONS.replace(";", " ; "),
    "blank rows": CLEAN.replace("\n", "\n\n,\n"),
    "titles": "Birds, spring survey\nExported today,\n\n" + CLEAN,
    "comments": "# birds, mostly\n" + CLEAN + "# the end\n",
    "header case": CLEAN.replace("path,label", "File Name,CLASS"),
    "unknown header": CLEAN.replace("path,label", "Bild,Art"),
    "no header": CLEAN.partition("\n")[2],
    "repeated header": CLEAN + "path,label\n",
    "swapped": rows(lambda path, label: f"{label};{path}"),
    "more columns": rows(lambda path, label: f"7;{path};note;{label};"),
    "backslashes": CLEAN.replace("img/", ".\\img\\"),
    "another computer": CLEAN.replace("img/", "C:\\Users\\me\\img\\"),
    "file case": CLEAN.replace("img/b.JPG", "IMG/B.jpg"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_ordinary_form_reads_as_the_clean_one(read, form):
    assert read(FORMS[form]) == {"": EXPECTED}


@pytest.mark.parametrize("header", ["", "Image,Class,Split\n", "a,b,c\n"])
def test_a_split_column(read, header):
    found = read(f"{header}img/c.png,x,Training\nimg/b.JPG,y,VALID\n")
    assert found == {"train": {"x": [Path("img/c.png")]}, "val": {"y": [Path("img/b.JPG")]}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "img/gone.jpg,x\n", "line 5: there is no file img/gone.jpg"),
        (CLEAN + "img/c.png,\n", "line 5: a row needs an image file and a label"),
        (CLEAN.replace("héron", ""), "line 2: a row needs an image file and a label"),
        ("img/b.JPG,\nimg/c.png,x\n", "line 1: a row needs an image file and a label"),
        (CLEAN.replace('"', ""), "line 3: the row has too many cells"),
        (CLEAN.replace('black"', "black"), "quote"),
        ("a,b,c\nimg/c.png,x,y\n", "line 1: it isn't clear which column has the labels"),
        ("path,label,split\nimg/c.png,x,holdout\n", 'line 2: the split is "holdout"'),
        ("path,label\n", "has no row with an image file"),
        ("<!doctype html>", "this is a web page"),
        (b"PK\x03\x04\x00\x00", "isn't a text file"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_named(read, content, message):
    with pytest.raises(UserError, match=rf"list\.csv.*{message}"):
        read(content)


@pytest.mark.warns("read as two classes")
def test_labels_that_differ_in_case_alone_are_pointed_out(read, capsys):
    assert len(read("img/c.png,Cat\nimg/b.JPG,cat\n")[""]) == 2
    assert '"Cat" and "cat"' in capsys.readouterr().err


def test_two_encodings_of_one_accent_are_one_class(read):
    assert list(read("img/c.png,he\u0301ron\nimg/b.JPG,h\u00e9ron\n")[""]) == ["he\u0301ron"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["堆挥冯艾堆挥冯", "Гигу", "뱀뚝슬", "👩‍🔧", "℃µ㎡№", "é"])
def test_unicode_is_read_in_any_script(name, encoding):
    text = "path,label\n" + "".join(f"photos/Cabbage_{n}.jpg,{name}\n" for n in range(3))
    Path("list.csv").write_bytes(text.encode(encoding))
    assert read_text(Path("list.csv")) == text


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("十字", "gbk"), ("ねこ", "shift_jis"), ("кошка", "cp1251"), ("héron", "cp1252")],
)
def test_a_regional_encoding_is_named_and_never_guessed(read, name, encoding):
    with pytest.raises(UserError, match=r'encoding isn.t UTF-8.*"CSV UTF-8"'):
        read(f"path,label\nimg/c.png,{name}\n".encode(encoding))


def test_a_column_of_flags_is_a_split(read):
    listing = "path,kind,is_valid\nimg/c.png,x,False\nimg/b.JPG,y,TRUE\n"
    assert read(listing) == {"train": {"x": [Path("img/c.png")]}, "val": {"y": [Path("img/b.JPG")]}}
    with pytest.raises(UserError, match="flags 2 of 2 rows as valid, which may mean usable"):
        read(listing.replace("False", "1"))


def test_the_label_among_a_box_s_numbers(read):
    assert read("img/c.png\tn01\t0\t3\t40\t60\n") == {"": {"n01": [Path("img/c.png")]}}
