"""Data sets, image decoding, the image store, splits and batched augmentation."""
