"""Table and recipe in, model out; prediction and evaluation."""
