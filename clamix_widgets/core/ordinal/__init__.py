"""Mixtures of latent Gaussians behind rating answers."""
