"""What is stored: its paths, its columns, its Parquet and its footers."""
