extends: ../../bases/cpu
smoke: smoke.sh
