"""A Ray head and two nodes of one core each, on loopback. It prints the head's address, and ends with its stdin."""

import os
import sys
from unittest.mock import patch

# For every process that joins. Without the second, Ray finds its own address by a socket to a public DNS server.
ENVIRONMENT = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "disabled"}
# On a machine with a TPU, Ray asks the cloud's metadata service about it.
_NODE = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_log_monitor": False}
_QUICK_TO_NOTICE_A_LOSS = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}


def main():
    os.environ.update(ENVIRONMENT)
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    cluster = Cluster(enable_token_auth=False)
    # The head's API server asks the metadata services of three clouds, even with the dashboard and reporting off.
    with patch.object(Node, "start_api_server"):
        cluster.add_node(
            num_cpus=0, include_dashboard=False, no_monitor=True, _system_config=_QUICK_TO_NOTICE_A_LOSS, **_NODE
        )
    try:
        for _ in range(2):
            cluster.add_node(**_NODE)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
