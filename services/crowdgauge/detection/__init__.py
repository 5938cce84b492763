"""Person detection: model files, inference runtimes, postprocessing and export."""
