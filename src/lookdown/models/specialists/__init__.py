"""Models that pick among the answers they were trained on."""
