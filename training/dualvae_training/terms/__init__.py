"""One fitter for each term of the score: it learns the term, and lists its settings."""
