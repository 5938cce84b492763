"""Dataset reading, caching, augmentation and batch loading."""
