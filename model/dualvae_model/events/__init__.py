"""Events: their vocabulary, the rule that makes a history of them, and the log."""
