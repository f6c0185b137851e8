"""What every other part stands on: errors, files, the terminal, devices and plain data."""
