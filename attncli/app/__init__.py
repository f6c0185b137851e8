"""What a user does: train, predict, explain, evaluate and compare. The commands and Python both call it."""
