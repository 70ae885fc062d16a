"""Renderers: each draws a scene with one back end."""
