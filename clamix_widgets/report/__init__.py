"""Standalone reports: HTML, PDF, Excel and CSV."""
