target: slinky
