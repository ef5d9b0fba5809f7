"""What each finding means. The text is here, and not only in docs/, so that an installed slurmcd has it."""
