"""File reading: format readers, header detection and type inference for text cells."""
