"""One trainer, which runs a list of stages."""
