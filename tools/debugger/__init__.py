"""The interactive stepper. It records a whole run and moves about in the record, so going back is exact."""
