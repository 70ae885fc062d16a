"""The selection, one widget class for each view, and the explorer."""
