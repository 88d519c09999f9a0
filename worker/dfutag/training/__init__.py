"""Corpus readers, training, evaluation and reports. Needs the `train` extra."""
