"""Search for a short conjunction of conditions that selects a cluster's rows."""
