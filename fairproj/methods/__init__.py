"""The estimators, one paper a file."""

from fairproj.methods.autoencoder import Autoencoder
from fairproj.methods.beta_vae import BetaVAEClassifier
from fairproj.methods.brnet import BRNetClassifier, BRNetRegressor
from fairproj.methods.factor_vae import FactorVAEClassifier
from fairproj.methods.fdvae import FDVAEClassifier
from fairproj.methods.ffvae import FFVAEClassifier
from fairproj.methods.gradient_reversal import GradientReversalClassifier
from fairproj.methods.projection import ProjectionFairClassifier, ProjectionFairRegressor
from fairproj.methods.supervised_vae import SupervisedVAEClassifier, SupervisedVAERegressor
from fairproj.methods.vfae import VFAEClassifier, VFAERegressor

__all__ = [
    "Autoencoder",
    "BRNetClassifier",
    "BRNetRegressor",
    "BetaVAEClassifier",
    "FDVAEClassifier",
    "FFVAEClassifier",
    "FactorVAEClassifier",
    "GradientReversalClassifier",
    "ProjectionFairClassifier",
    "ProjectionFairRegressor",
    "SupervisedVAEClassifier",
    "SupervisedVAERegressor",
    "VFAEClassifier",
    "VFAERegressor",
]
