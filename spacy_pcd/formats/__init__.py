"""Readers for what users write: schemas and labelled examples."""
