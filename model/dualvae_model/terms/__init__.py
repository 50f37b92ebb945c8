"""The terms of the score, one to a file, and the blend that adds them up."""
