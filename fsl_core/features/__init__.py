"""From stored images to features: encoding, and the caches of features and of frozen layers."""
