"""The stored fields of each kind of model, in format version 1. Later releases must read them unchanged."""
