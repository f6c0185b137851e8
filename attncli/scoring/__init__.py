"""Scores of captions, through the metric plugins, and of maps."""
