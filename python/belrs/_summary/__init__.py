"""A fitted model's summary: `content` has its data and tables, `page` and `figure` its HTML."""

from .content import ModelSummary, build_summary

__all__ = ["ModelSummary", "build_summary"]
