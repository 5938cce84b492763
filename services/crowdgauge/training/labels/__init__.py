"""Ground truth, pseudo-labels, teacher models and the training targets built from them."""
