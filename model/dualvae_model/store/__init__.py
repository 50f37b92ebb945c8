"""Bundles on disk, their versions and their formats."""
