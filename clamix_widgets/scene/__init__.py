"""Backend-independent drawing primitives in pixel coordinates, text metrics and the theme."""
