"""Generate sentences and names for clusters from their most specific values."""
