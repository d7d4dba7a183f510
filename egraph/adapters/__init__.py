"""Other systems' expressions, simplified in place. Each adapter imports its system, so none is imported here."""
