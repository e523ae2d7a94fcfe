"""Column encoders, which turn the user's columns into the features that the core reads."""

from .schema import Schema

__all__ = ["Schema"]
