"""From fitted terms to a bundle that can serve."""
