"""The normal form: sums of products, one-sided comparisons and flat associative operators."""
