"""Making a model fit for use: choosing a method for a folder, and calibrating on held-out data."""
