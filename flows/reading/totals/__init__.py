"""Find the rows that only add up other rows. `search` collects, and `decision` has the rules."""
