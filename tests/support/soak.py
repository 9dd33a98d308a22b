"""How long and with which seed the randomised tests run."""

import os

SCALE = float(os.environ.get("DDBFS_SOAK", "1"))
SEED = int(os.environ.get("DDBFS_SEED", "1"))


def scaled(count):
    return max(1, round(count * SCALE))
