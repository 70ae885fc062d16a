"""A segmentation as one SQL query."""
