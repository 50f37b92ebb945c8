"""From files to a bundle: read, split, fit, validate, write."""
