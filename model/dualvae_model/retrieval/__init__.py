"""Shortlists and stored lists: speed-ups around exact scoring."""
