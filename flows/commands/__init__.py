"""The ``divsub`` command: `main` reads the arguments, and each subcommand has a file."""
