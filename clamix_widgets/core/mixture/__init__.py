"""Latent class mixtures of Gaussian and multinomial columns."""
