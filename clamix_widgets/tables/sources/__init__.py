"""One interface to the rows and counts of frames, distributions and lazy tables."""
