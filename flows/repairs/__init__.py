"""Undo, restore and rewrite. A run needs none of this, except to finish a killed undo."""
