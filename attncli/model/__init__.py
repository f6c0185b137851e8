"""The composed network: vision encoder, projector and language model."""
