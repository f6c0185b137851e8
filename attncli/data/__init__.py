"""From files to tensors: pictures, text, splits, cached features and batches."""
