"""Choosing settings on validation classes: what `fsl tune` does."""
