"""What is known about terms: intervals, congruences and symbolic bounds."""
