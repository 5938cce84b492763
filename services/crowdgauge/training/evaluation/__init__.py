"""Count and detection metrics of a model on labelled images."""
