"""What each column means: its inference, its application to new rows, and its serialization."""
