"""What `preprocess` meant in the runs and models of fsl 0.1."""

from typing import Any

IMPLIED: dict[str, Any] = {
    "order": "rgb",
    "interpolation": "bicubic",
    "background": "white",
    "value_range": None,
    "to_srgb": False,
    "tiff_alpha": "always",
    "jpeg2000": "scaled",
}
"""The value of each option that such a file leaves out."""
