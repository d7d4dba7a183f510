"""The sizes past which input is refused."""

MAX_FILE_BYTES = 16 * 2**20  # one .rules file, or one expression's text
MAX_NODES = 500_000  # distinct nodes of one expression
MAX_DEPTH = 100_000
MAX_DIGITS = 20_000  # of a literal, written or computed
MAX_BITS = MAX_DIGITS * 10 // 3
MAX_PRINTED_NODES = 5_000_000  # a shared subterm counts each time that it is printed
MAX_INCLUDES = 200  # files reached from one .rules file
MAX_PATTERN_NODES = 200  # of one side or guard of a rule
MAX_OPERATOR_COST = 10**9  # in a declaration
