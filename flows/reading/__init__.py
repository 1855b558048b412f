"""Read any supported input as batches of rows. `formats` chooses the reader."""
