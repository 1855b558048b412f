"""Parquet and Arrow IPC, whose columns have types."""
