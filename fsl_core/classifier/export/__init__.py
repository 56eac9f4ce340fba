"""Models that run without fsl or torch."""
