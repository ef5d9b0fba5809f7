image: localhost/slurmcd-slurm:lab
command: sleep infinity
