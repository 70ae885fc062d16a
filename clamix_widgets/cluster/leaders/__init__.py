"""The leaders method and Ward's, for rows and for units that are distributions."""
