"""Torch modules that work on lists of words, and the thinc models that wrap them."""
