"""How real clients take trouble, read from the product's own results."""
