"""The networks, and scoring on their exported arrays."""
