"""The estimators, one paper a file."""

from fairproj.methods.autoencoder import Autoencoder
from fairproj.methods.fdvae import FDVAEClassifier
from fairproj.methods.projection import ProjectionFairClassifier, ProjectionFairRegressor

__all__ = ["Autoencoder", "FDVAEClassifier", "ProjectionFairClassifier", "ProjectionFairRegressor"]
