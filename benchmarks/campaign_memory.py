"""Host and device memory over a campaign, as the median of each tenth of it. Needs a GPU, and psutil.

python benchmarks/campaign_memory.py [OPTIONS FOR lanediff fuzz]
"""

import statistics
import subprocess
import sys
import time
from contextlib import suppress

import psutil

DEVICE_MEMORY = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"]


def host_megabytes(process):
    total = 0
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            total += member.memory_info().rss
    return total >> 20


def main():
    campaign, samples = (
        psutil.Popen([sys.executable, "-m", "lanediff", "fuzz", *(sys.argv[1:] or ["--time", "300"])]),
        [],
    )
    while campaign.poll() is None:
        samples.append((host_megabytes(campaign), int(subprocess.check_output(DEVICE_MEMORY))))
        time.sleep(2)
    tenths = [samples[len(samples) * part // 10 : len(samples) * (part + 1) // 10] for part in range(10)]
    for column, name in enumerate(("host", "device")):
        print(f"{name:7} MiB", *(f"{statistics.median(x[column] for x in tenth):7.0f}" for tenth in tenths if tenth))


if __name__ == "__main__":
    main()
