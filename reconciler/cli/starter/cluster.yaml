# Every key is optional. The cluster and its namespace are named after this folder.
target: native
sunk: "8.2"
# If you bring values that SUNK ran, remove this: `check` then lists what SUNK gave you and slurmcd does not.
fromSunk: false
