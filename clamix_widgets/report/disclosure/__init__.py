"""Statistical disclosure control: the one step between a profile and every report without rows."""
