"""A model as a program for another system: SQL, PMML or R."""
