"""Corpora, batches and training loops."""
