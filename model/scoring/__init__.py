"""Bundles, ranking and explaining, on numpy arrays."""
