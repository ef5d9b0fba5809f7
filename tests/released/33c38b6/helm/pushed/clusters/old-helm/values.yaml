slurmConfig:
  KillWait: soon
