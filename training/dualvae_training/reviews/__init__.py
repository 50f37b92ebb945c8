"""Training the review model, DGCLR."""
