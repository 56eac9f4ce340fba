import pytest

from fsl_core import shareable


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("/home/ann/My Photos/cats", "cats"),
        ("C:\\Users\\ann\\weights.pt", "weights.pt"),
        (
            "fsl sweep t.yaml dataset.root=/home/ann/cats --seeds 0",
            "fsl sweep t.yaml dataset.root=cats --seeds 0",
        ),
        ('in "/home/a b/c" and /srv/d/e.', 'in "c" and e.'),
        ("Found 2 copies, such as /a/Ann Lee.JPG and /a/b/c.png.", "Found 2 copies."),
        ("Found 2 copies, such as /scans/1.2.840 and /scans/IM 002.", "Found 2 copies."),
        ("can't read /a/Ann Lee.jpg or cats/tom.png", "can't read (a photo) or (a photo)"),
        ("https://ann:pw@host:5000/ml?token=abc", "https://host:5000/ml"),
        ("sqlite:////home/ann/runs/mlflow.db", "sqlite:mlflow.db"),
    ],
)
def test_paths_photos_and_credentials_are_taken_out(given, expected):
    assert shareable({"key": [given]}) == {"key": [expected]}


@pytest.mark.parametrize(
    "value",
    ["test/5w1s/hm", "facebook/dinov2-small", "64 / 16 / 20", 'a class, such as "cat".', 0.5, None],
)
def test_all_else_is_kept(value):
    assert shareable(value) == value
