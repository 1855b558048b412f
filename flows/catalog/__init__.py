"""What an output holds: its paths, its footers, and the records that are read from them."""
