"""Find the header, and name the columns."""
