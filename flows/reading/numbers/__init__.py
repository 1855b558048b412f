"""Read cells as N, or as the types that ``--types`` declares."""
