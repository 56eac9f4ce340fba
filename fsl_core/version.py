"""The version of fsl, which results and runs record."""

VERSION = "0.2.0"
