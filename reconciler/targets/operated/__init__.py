"""What the targets share whose slurmctld is run by an operator."""
