"""Two models answer, and a policy settles their differences."""
