"""What `dataset` meant in the runs of fsl 0.1."""

from typing import Any

IMPLIED: dict[str, dict[str, Any]] = {
    "image_folder": {
        "base_classes": None,
        "path_column": None,
        "label_column": None,
        "images": None,
        "rules": 1,
    },
}
"""By the data set's name, the value of each option that such a run's recipe leaves out."""
