"""What `backbone` meant in the runs and models of fsl 0.1."""

from typing import Any

IMPLIED: dict[str, dict[str, Any]] = {
    "HuggingFace": {"raw_summary": True},
    "TimmModel": {"patch_tokens": False},
}
"""By the built-in backbone's class, the value of each option that such a file leaves out."""
