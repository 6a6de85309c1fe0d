"""Fitting the stacker and its calibrators to out-of-fold logits."""
