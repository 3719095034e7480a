"""Trees with a linear model in each leaf."""
