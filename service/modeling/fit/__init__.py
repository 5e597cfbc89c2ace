"""Make a model: by training, by importing an equation, or by recalibrating."""
