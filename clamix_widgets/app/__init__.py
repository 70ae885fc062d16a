"""The command line and the Voila dashboard."""
