# Every key is optional. The cluster and its namespace are named after this folder.
target: native
sunk: "8.2"
