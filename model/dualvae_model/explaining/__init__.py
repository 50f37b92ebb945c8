"""Why a pair has its score: its parts, and the sentences that put them into words."""
