"""What sets clusters apart: profiles, neighbourhoods, crosstabs, sentences and rules."""
