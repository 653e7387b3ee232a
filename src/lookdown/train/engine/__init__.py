"""The training loop, and what it keeps between steps and runs."""
