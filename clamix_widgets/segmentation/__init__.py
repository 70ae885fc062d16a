"""`Segmentation`: an immutable clustering with its edits, its file format, and scoring in Python and SQL."""
