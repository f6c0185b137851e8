"""From files to a corpus with a split, and from there to pictures and batches."""
