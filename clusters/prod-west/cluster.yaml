extends: ../../bases/cpu
after: [staging, prod-east]
soak: 30s
windows:
  - {days: [sat, sun], from: "02:00", to: "06:00", zone: Europe/Berlin}
