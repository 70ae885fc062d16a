"""The PowerPoint report."""
