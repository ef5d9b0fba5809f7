# A cluster on Crusoe Managed Slurm. Only extra.conf is written, into the user section of its Controller.
target: managed
namespace: slurm
# The release in Crusoe's images: see `sinfo --version`.
slurm: "25.11"
# With more than one Controller in the namespace, name yours:
# controller: slurm-prod
