"""Learning from unlabelled text through pseudo-labels."""
