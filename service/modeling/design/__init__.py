"""From inputs to derived columns to terms."""
