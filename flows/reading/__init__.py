"""Read any supported input as batches of rows. `opening` chooses the reader."""
