"""Serving the review model."""
