"""Pure functions from results to scenes, one chart a file."""
