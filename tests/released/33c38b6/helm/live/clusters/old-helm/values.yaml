slurmConfig:
  KillWait: 45
