"""The columns of results, their encoding in batches, and the ways to export or query them."""
