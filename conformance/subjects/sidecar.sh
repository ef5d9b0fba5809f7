# The reconfigure sidecar that Crusoe's guide to extraConf describes: when the mounted files change it runs
# `scontrol reconfigure`, tries again for as long as that fails, and tells only its own log.

fingerprint() { cat /etc/slurm/*.conf /etc/slurm/*.yaml 2>/dev/null | cksum; }

loaded=$(fingerprint)
echo "Watching /etc/slurm"
while sleep 0.5; do
    mounted=$(fingerprint)
    [ "$mounted" != "$loaded" ] || continue
    echo "Reconfiguring Slurm..."
    if scontrol reconfigure; then
        loaded=$mounted
        echo SUCCESS
    else
        echo "Failed to reconfigure"
    fi
done
