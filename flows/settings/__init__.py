"""The options, the settings file, and the grammar of ``--types``."""
