"""Captioning a whole library: where the pictures' names come from, and where their captions go."""
