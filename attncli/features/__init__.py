"""Pictures to features: live, or from the cache."""
