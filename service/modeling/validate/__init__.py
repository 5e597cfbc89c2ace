"""How far to trust a model."""
