target: managed
slurm: "26.05"
