"""Training: its settings, loop, losses, resume state and distributed set-up."""
