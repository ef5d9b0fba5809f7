#!/bin/sh
# Marks it.
touch /tmp/mark
