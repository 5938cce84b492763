"""Data sets, augmentation, training, evaluation and export."""
