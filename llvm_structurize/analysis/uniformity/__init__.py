"""Uniformity analysis, and what the structurizer needs to preserve uniformity."""

from .divergence import Uniformity

__all__ = ["Uniformity"]
