"""The record of what lowering did and tried, told in expressions for the code outside the core."""
