"""A run's folder, and the formats of what it holds."""
