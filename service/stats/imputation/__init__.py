"""Models of the missing values, and draws from them."""
