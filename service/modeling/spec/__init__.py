"""What is asked for and what is stored: the recipe, the model and its outcome."""
