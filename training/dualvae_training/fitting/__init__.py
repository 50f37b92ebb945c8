"""Learning each term of the score from interactions."""
