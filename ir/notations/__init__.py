"""The notations of C, MLIR, SymPy and TVMScript. Each is a table, which one reader and one writer use."""
