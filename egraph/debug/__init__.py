"""What a run did and did not do: traces, profiles, and why a rule did not fire."""
