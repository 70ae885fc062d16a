"""Validation of cluster counts by refits on bootstrap resamples and on noise."""
