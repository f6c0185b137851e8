"""Captions to tokens to numbers, and back, in any script."""
