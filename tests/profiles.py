"""An ICC profile whose right conversion is known."""

from PIL import ImageCms


def swapped_profile():
    """sRGB with its red and blue primaries exchanged, so that (r, g, b) means sRGB's (b, g, r)."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
