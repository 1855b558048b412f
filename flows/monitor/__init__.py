"""What a monitor needs to know: how the last run ended, and what is late or not loaded."""
