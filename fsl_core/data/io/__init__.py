"""Finding, unpacking, decoding and storing images."""
