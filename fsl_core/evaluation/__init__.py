"""Protocols, scoring, metrics, calibration and results."""
