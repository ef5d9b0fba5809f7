# The base of staging, prod-east and prod-west. docs/how-to/fleet.md goes through it.
target: native
sunk: "8.2"
