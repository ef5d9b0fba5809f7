extends: ../../bases/cpu
after: [staging]
soak: 30s # Short, for the lab. A real fleet would take 30m or more.
