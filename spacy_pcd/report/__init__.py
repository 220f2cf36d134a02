"""Evaluation: the scores, the errors, and a page that shows what to fix."""
