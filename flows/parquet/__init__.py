"""Write Parquet that every reader reads the same. This package knows nothing of the game.

`column_plan` decides once how each column is written, and `writer` follows that plan in every row
group. `pages` encodes flat text, 64-bit integers and booleans, and PyArrow all other types.
"""
