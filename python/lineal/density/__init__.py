"""Estimates of a probability density, and a classifier that applies Bayes' rule to any of them."""

from lineal.density.base import Density
from lineal.density.classifier import DensityClassifier
from lineal.density.gaussian import GaussianDensity, MixtureDensity
from lineal.density.local import KernelDensity, NeighborDensity

__all__ = [
    "Density",
    "DensityClassifier",
    "GaussianDensity",
    "KernelDensity",
    "MixtureDensity",
    "NeighborDensity",
]
