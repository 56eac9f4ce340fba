"""A run from start to end: recipe → data → training → model → evaluation → results."""
