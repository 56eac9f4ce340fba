"""`fsl label`: a page for labelling a folder of photos, with a model that learns as you go."""
