"""Look inside a model: surfaces, tests of its terms, and simulation."""
