"""Thin handlers, grouped by what they are about."""
