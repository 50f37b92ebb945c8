"""Holding out interactions, choosing the blend on them, and measuring lists."""
