"""Recipes: the lines that make a remedy inside one client library, with numbers that fit the trials."""
