"""The composed captioner: its network, its search, and how it is saved."""
