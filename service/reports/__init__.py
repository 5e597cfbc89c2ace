"""Plots and the report: pictures and words for what `modeling` computed."""
