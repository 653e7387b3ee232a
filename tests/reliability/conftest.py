import sys

# They need fork, and Linux's limits on a process.
collect_ignore = [] if sys.platform == "linux" else ["test_limits.py", "test_stops.py"]
