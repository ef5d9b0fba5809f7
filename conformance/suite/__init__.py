"""What a check is, and how checks are chosen, run and judged."""
