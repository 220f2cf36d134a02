"""Training the general English model."""
