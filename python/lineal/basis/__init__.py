"""Basis functions, as scikit-learn transformers that lineal's core can evaluate as it reads."""

from lineal.basis.base import Basis
from lineal.basis.bumps import Gaussian, Sigmoid
from lineal.basis.polynomials import Polynomial, Spline
from lineal.basis.waves import Fourier, Wavelet

__all__ = ["Basis", "Fourier", "Gaussian", "Polynomial", "Sigmoid", "Spline", "Wavelet"]
