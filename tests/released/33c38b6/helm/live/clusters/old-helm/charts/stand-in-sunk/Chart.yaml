apiVersion: v2
name: stand-in-sunk
description: Stands in for the sunk chart of SUNK in tests.
version: 0.1.0
